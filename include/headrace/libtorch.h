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
    weights_digest_ = digest_of(parameters_);
    rates_.clear();
    for (const auto& group : optimizer_->param_groups()) rates_.push_back(group.options().get_lr());
  }

  bool intact() override { return digest_of(parameters_) == weights_digest_; }

  uint64_t digest() override { return weights_digest_ ^ digest_of(buffers_); }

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
    shared_digest_ = digest_of(module_->buffers());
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
    shared_digest_ = digest_of(module_->buffers());
    return bytes_of(archive);
  }

  void load_buffers(std::string_view saved) override {
    torch::serialize::InputArchive archive;
    archive.load_from(saved.data(), saved.size());
    read(archive, "buffer", module_->buffers());
    shared_digest_ = digest_of(module_->buffers());
  }

  bool buffers_changed() override { return digest_of(module_->buffers()) != shared_digest_; }

  void reseed(uint64_t seed) override { torch::manual_seed(seed); }

  void weigh(int64_t rows) override { set_weight(static_cast<double>(rows)); }
  std::string begin_sync(int64_t rows) override {
    return begin_weighted_sync(static_cast<double>(rows));
  }
  void end_sync(std::span<const std::string> notes, int64_t rows) override {
    end_weighted_sync(notes, static_cast<double>(rows));
  }

  void set_weight(double weight) override { collect(std::exchange(weight_, weight)); }
  void correct_weight(double weight) override { collect(weight_ = weight); }

  std::string begin_weighted_sync(double weight) override {
    collect(weight);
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

  void end_weighted_sync(std::span<const std::string> notes, double weight) override {
    context_.finish_all_reduces();
    if (weight > 0) flat_.div_(weight);
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (std::ranges::all_of(notes, [i](const auto& note) { return note.at(i) == kUnused; }))
        continue;
      parameters_[i].mutable_grad() = sums_[i].view_as(parameters_[i]);
    }
  }

  void clear_gradients() override {
    for (torch::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
  }

 private:
  static constexpr char kUnused = '0';

  static uint64_t digest_of(const std::vector<torch::Tensor>& tensors) {
    std::vector<uint64_t> digests;
    for (const torch::Tensor& tensor : tensors) {
      const torch::Tensor dense = tensor.detach().contiguous();
      digests.push_back(
          memory_digest({static_cast<const std::byte*>(dense.const_data_ptr()), dense.nbytes()}));
    }
    return memory_digest(std::as_bytes(std::span(digests)));
  }

  /// Adds the gradients, which are means that count for `weight`, to the weighted sums, and clears
  /// them.
  void collect(double weight) {
    const torch::NoGradGuard plain;
    for (size_t i = 0; i < sums_.size() && weight > 0; ++i) {
      const torch::Tensor& gradient = parameters_[i].grad();
      if (!gradient.defined()) continue;
      torch::Tensor sum = sums_[i].view_as(gradient);
      if (std::exchange(used_[i], '1') == kUnused) {
        torch::mul_out(sum, gradient, torch::scalar_tensor(weight, sum.dtype()));
      } else {
        sum.add_(gradient, weight);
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
  double weight_ = 1;
  uint64_t weights_digest_ = 0;
  uint64_t shared_digest_ = 0;  ///< Of the buffers, when all ranks last had the same.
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
