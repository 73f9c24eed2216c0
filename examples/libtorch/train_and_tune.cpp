// Loads Fashion-MNIST, trains on two workers of which one is killed, and tunes the rate, all
// without Python: train_and_tune FOLDER [ROWS]

#include <headrace/headrace.h>
#include <headrace/libtorch.h>
#include <torch/nn/functional/loss.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include <chrono>
#include <iostream>
#include <thread>

namespace hr = headrace;
namespace nn = torch::nn;

namespace {

hr::Loaders load(const hr::Metrics& config) {
  const auto read = [&](const std::string& part) {
    const std::string start = std::get<std::string>(config.at("folder")) + '/' + part;
    return hr::read_idx(start + "-images-idx3-ubyte.gz",
                        {.labels = start + "-labels-idx1-ubyte.gz"})
        .limit(std::get<int64_t>(config.at("rows")))
        .decode_image("image", {hr::image::Normalize{{0.286}, {0.353}}});
  };
  return {{"train", {read("train"), {.global_batch_size = 64, .shuffle = hr::Shuffle::kGlobal}}},
          {"test", {read("t10k"), {.batch_size = 500}}}};
}

std::string train(hr::Context& context, const hr::Metrics& config) {
  torch::manual_seed(0);
  nn::Sequential net(nn::Flatten(), nn::Linear(784, 128), nn::ReLU(), nn::Linear(128, 10));
  const auto options = torch::optim::SGDOptions(std::get<double>(config.at("lr"))).momentum(0.9);
  const auto model = hr::libtorch::attach(
      context, net.ptr(), std::make_shared<torch::optim::SGD>(net->parameters(), options));

  for ([[maybe_unused]] const int64_t epoch : hr::epochs(context, 3)) {
    for (const hr::Batch& batch : hr::batches(context, "train")) {
      const torch::Tensor loss = nn::functional::cross_entropy(
          net->forward(hr::libtorch::tensor(batch, "image")), hr::libtorch::tensor(batch, "label"));
      loss.backward();
      context.log("loss", loss.item<double>());
      model->step();
    }
    const torch::NoGradGuard no_gradients;
    for (const hr::Batch& batch : hr::batches(context, "test")) {
      const torch::Tensor guesses = net->forward(hr::libtorch::tensor(batch, "image")).argmax(1);
      const torch::Tensor hits = guesses.eq(hr::libtorch::tensor(batch, "label"));
      context.log("accuracy", hits.to(torch::kDouble).mean().item<double>());
    }
    context.report({});
  }
  return {};
}

void fit_through_a_failure(const hr::Trainer& trainer, hr::Metrics config, bool kill) {
  config["lr"] = 0.01;
  const auto job = trainer.start(config, {.min_workers = 2, .max_workers = 2});
  while (kill && job->status().steps == 0 && !job->wait(0)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (kill) job->kill_worker(0);
  const hr::FitResult result = hr::Trainer::finish(*job);
  const hr::Metrics& last = result.history.back();
  std::cout << "failures " << result.status.failures << ", rows " << result.status.rows << ", loss "
            << std::get<double>(last.at("loss")) << ", accuracy "
            << std::get<double>(last.at("accuracy")) << '\n';
}

void tune(const hr::Trainer& trainer, const hr::Metrics& config) {
  const hr::SearchResult search =
      trainer.tune(config, {.space = {{"lr", hr::loguniform(1e-4, 1e-1)}},
                            .trials = 6,
                            .sampler = hr::quasi_random_sampler(),
                            .scheduler = hr::asha({.reduction_factor = 2}),
                            .fit = {.metric = "accuracy", .mode = hr::Mode::kMax}});
  const hr::Trial& best = search.trials.at(search.best.value());
  std::cout << "best lr " << std::get<double>(best.config.at("lr")) << ", accuracy "
            << best.score.value() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const hr::Trainer trainer(argc, argv, {load, train});
  if (argc < 2) throw hr::ArgumentError("give the folder of Fashion-MNIST's four gzip files");
  const hr::Metrics config = {{"folder", argv[1]},
                              {"rows", argc > 2 ? std::stol(argv[2]) : 60'000}};
  fit_through_a_failure(trainer, config, /*kill=*/false);
  fit_through_a_failure(trainer, config, /*kill=*/true);
  tune(trainer, config);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
