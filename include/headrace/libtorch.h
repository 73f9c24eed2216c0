#pragma once

#include <ATen/DLConvertor.h>
#include <ATen/Parallel.h>
#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize.h>
#include <torch/utils.h>

#include <algorithm>
#include <memory>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "headrace/context.h"
#include "headrace/error.h"

/// The adapter for LibTorch on CPUs. It is all in this header, as the library never links LibTorch.
namespace headrace::libtorch {

/// Returns an array column as a tensor, without a copy.
inline torch::Tensor tensor(const Batch& batch, std::string_view column) {
  return at::fromDLPack(batch.to_dlpack(column));
}

/// A model whose parameters are all float32 or all float64, with dense gradients, and its
/// optimiser.
class Model : public Trainable {
 public:
  Model(Context& context, std::shared_ptr<torch::nn::Module> module,
        std::shared_ptr<torch::optim::Optimizer> optimizer)
      : context_(context),
        module_(std::move(module)),
        optimizer_(std::move(optimizer)),
        parameters_(module_->parameters()) {
    std::vector<int64_t> sizes;
    int64_t total = 0;
    for (const torch::Tensor& parameter : parameters_) {
      const bool real = parameter.dtype() == torch::kFloat || parameter.dtype() == torch::kDouble;
      if (!real || parameter.dtype() != parameters_[0].dtype() || !parameter.is_cpu()) {
        throw ArgumentError("the parameters must be all float32 or all float64, on the CPU");
      }
      if (parameter.requires_grad()) {
        parameter.register_hook([&context](const torch::Tensor&) { context.note_gradient(); });
      }
      total += sizes.emplace_back(parameter.numel());
    }
    if (parameters_.empty()) throw ArgumentError("the model has no parameters");
    flat_ = torch::empty({total}, parameters_[0].dtype());
    sums_ = flat_.split_with_sizes(sizes);
    used_.assign(sums_.size(), kUnused);
  }

  /// Averages the gradients over all ranks, steps the optimiser, and commits.
  void step() {
    context_.sync_gradients();
    optimizer_->step();
    context_.commit();
  }

  void snapshot() override {
    buffers_.clear();
    for (const torch::Tensor& buffer : module_->buffers()) buffers_.push_back(buffer.clone());
    versions_ = versions();
    rates_.clear();
    for (const auto& group : optimizer_->param_groups()) rates_.push_back(group.options().get_lr());
  }

  bool intact() override { return versions() == versions_; }

  bool as_updated() override { return versions() == updated_versions_; }

  std::string save() override {
    torch::serialize::OutputArchive archive;
    write(archive, "parameter", parameters_);
    write(archive, "buffer", buffers_);
    archive.write("rates", torch::tensor(rates_, torch::kDouble));
    torch::serialize::OutputArchive moments(archive.compilation_unit());
    optimizer_->save(moments);
    archive.write("optimizer", moments);
    return bytes_of(archive);
  }

  void load(std::string_view saved) override {
    torch::serialize::InputArchive archive;
    archive.load_from(saved.data(), saved.size());
    read(archive, "parameter", parameters_);
    read(archive, "buffer", module_->buffers());
    torch::serialize::InputArchive moments;
    archive.read("optimizer", moments);
    optimizer_->load(moments);
    torch::Tensor rates;
    archive.read("rates", rates);
    int64_t index = 0;
    for (auto& group : optimizer_->param_groups())
      group.options().set_lr(rates[index++].item<double>());
  }

  std::string save_buffers() override {
    if (module_->buffers().empty()) return {};
    torch::serialize::OutputArchive archive;
    write(archive, "buffer", module_->buffers());
    return bytes_of(archive);
  }

  void load_buffers(std::string_view saved) override {
    torch::serialize::InputArchive archive;
    archive.load_from(saved.data(), saved.size());
    read(archive, "buffer", module_->buffers());
  }

  void reseed(uint64_t seed) override { torch::manual_seed(seed); }

  void weigh(int64_t rows) override { collect(std::exchange(rows_, rows)); }

  std::string begin_sync(int64_t rows) override {
    collect(rows);
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (used_[i] == kUnused) sums_[i].zero_();
    }
    const auto size = static_cast<size_t>(flat_.numel());
    if (flat_.dtype() == torch::kFloat)
      context_.start_all_reduce(std::span(flat_.data_ptr<float>(), size));
    if (flat_.dtype() == torch::kDouble)
      context_.start_all_reduce(std::span(flat_.data_ptr<double>(), size));
    return std::exchange(used_, std::string(used_.size(), kUnused));
  }

  void end_sync(std::span<const std::string> notes, int64_t rows) override {
    context_.finish_all_reduces();
    flat_.div_(std::max<int64_t>(rows, 1));
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (std::ranges::all_of(notes, [i](const auto& note) { return note.at(i) == kUnused; }))
        continue;
      parameters_[i].mutable_grad() = sums_[i].view_as(parameters_[i]);
    }
  }

  void clear_gradients() override {
    updated_versions_ = versions();
    for (torch::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
  }

 private:
  static constexpr char kUnused = '0';

  [[nodiscard]] int64_t versions() const {
    int64_t sum = 0;
    for (const torch::Tensor& parameter : parameters_) sum += parameter._version();
    return sum;
  }

  /// Adds the gradients, which are means over `rows` rows, to the row-weighted sums, and clears
  /// them.
  void collect(int64_t rows) {
    const torch::NoGradGuard plain;
    for (size_t i = 0; i < sums_.size() && rows > 0; ++i) {
      const torch::Tensor& gradient = parameters_[i].grad();
      if (!gradient.defined()) continue;
      torch::Tensor sum = sums_[i].view_as(gradient);
      if (std::exchange(used_[i], '1') == kUnused) {
        torch::mul_out(sum, gradient, torch::scalar_tensor(rows, sum.dtype()));
      } else {
        sum.add_(gradient, rows);
      }
    }
    clear_gradients();
  }

  static void write(torch::serialize::OutputArchive& archive, const std::string& kind,
                    const std::vector<torch::Tensor>& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      archive.write(kind + std::to_string(i), tensors[i].detach());
    }
  }

  static void read(torch::serialize::InputArchive& archive, const std::string& kind,
                   const std::vector<torch::Tensor>& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      torch::Tensor value;
      if (!archive.try_read(kind + std::to_string(i), value) ||
          value.sizes() != tensors[i].sizes()) {
        throw ArgumentError("the model does not fit the run's state; pass another storage");
      }
      tensors[i].detach().copy_(value);
    }
  }

  static std::string bytes_of(torch::serialize::OutputArchive& archive) {
    std::ostringstream stream;
    archive.save_to(stream);
    return std::move(stream).str();
  }

  Context& context_;
  std::shared_ptr<torch::nn::Module> module_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  std::vector<torch::Tensor> parameters_;
  std::vector<torch::Tensor> buffers_;
  std::vector<double> rates_;
  torch::Tensor flat_;
  std::vector<torch::Tensor> sums_;  ///< Views of `flat_`, one for each parameter.
  std::string used_;                 ///< For each of `sums_`, whether it holds a gradient.
  int64_t rows_ = 1;
  int64_t versions_ = 0;
  int64_t updated_versions_ = 0;
};

/// Restores the module and the optimiser from a peer or a checkpoint, and gives LibTorch this
/// worker's share of the CPUs.
inline std::shared_ptr<Model> attach(Context& context, std::shared_ptr<torch::nn::Module> module,
                                     std::shared_ptr<torch::optim::Optimizer> optimizer) {
  at::set_num_threads(static_cast<int>(context.threads()));
  auto model = std::make_shared<Model>(context, std::move(module), std::move(optimizer));
  context.attach(model, at::globalContext().defaultGenerator(torch::kCPU).current_seed());
  return model;
}

}  // namespace headrace::libtorch
