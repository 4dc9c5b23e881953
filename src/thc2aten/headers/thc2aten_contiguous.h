// For a kernel that writes to a tensor as if it were contiguous.
#ifndef THC2ATEN_CONTIGUOUS_H
#define THC2ATEN_CONTIGUOUS_H

#include <ATen/ATen.h>

#include <exception>

namespace thc2aten {

// While this lives, a strided tensor's data is a contiguous copy, which is then written back.
// It stays the same tensor, so it may be returned, resized or passed twice, and autograd sees nothing.
class ContiguousOutput {
 public:
  explicit ContiguousOutput(const c10::optional<at::Tensor>& tensor) {
    if (!tensor || !tensor->defined() || tensor->is_contiguous()) return;
    for (int64_t dim = 0; dim < tensor->dim(); ++dim) {
      TORCH_CHECK(tensor->size(dim) < 2 || tensor->stride(dim) != 0, "cannot write to an expanded tensor");
    }
    tensor_ = *tensor;
    strided_ = tensor_.variable_data();
    tensor_.set_data(strided_.contiguous());
  }

  ContiguousOutput(const ContiguousOutput&) = delete;
  ContiguousOutput& operator=(const ContiguousOutput&) = delete;

  ~ContiguousOutput() {
    if (!tensor_.defined() || tensor_.numel() != strided_.numel()) return;
    try {
      const at::AutoDispatchBelowADInplaceOrView unrecorded;
      strided_.copy_(tensor_.reshape(strided_.sizes()));
      // A tensor that has another shape now keeps its new memory.
      if (tensor_.sizes() == strided_.sizes()) tensor_.set_data(strided_);
    } catch (const std::exception& error) {
      TORCH_WARN("a result was not copied back to its strided tensor: ", error.what());
    }
  }

 private:
  at::Tensor tensor_, strided_;
};

}  // namespace thc2aten

#endif
