// ATen's removed cuDNN convolution operators, with their old arguments. Written by thc2aten; MIT licence.
//
// Their successors read benchmark, deterministic and allow_tf32 from torch's global settings, so a call
// that asks for more than those give changes them while it runs.
#ifndef THC2ATEN_CONVOLUTION_H
#define THC2ATEN_CONVOLUTION_H

#include <ATen/ATen.h>

#include <array>
#include <tuple>
#include <type_traits>
#include <vector>

namespace thc2aten {
namespace convolution {

// Where convolutions have a precision of their own, the one switch for all of cuDNN throws once it differs
// from that of RNNs. Releases name that precision by enumerators or by strings.
template <typename Context, typename = void>
struct Tf32 {
  static bool get(const Context& context) { return context.allowTF32CuDNN(); }
  static void set(Context& context, bool on) { context.setAllowTF32CuDNN(on); }
};

template <typename Context, typename Backend, typename Op, typename Value>
std::tuple<Backend, Op, Value> parameters_of(void (Context::*)(Backend, Op, Value));

template <typename Context>
using Setting = decltype(parameters_of(&Context::setFloat32Precision));

template <typename Context>
struct Tf32<Context, std::enable_if_t<std::is_enum<std::tuple_element_t<0, Setting<Context>>>::value>> {
  using Backend = std::tuple_element_t<0, Setting<Context>>;
  using Op = std::tuple_element_t<1, Setting<Context>>;
  using Value = std::tuple_element_t<2, Setting<Context>>;
  static bool get(const Context& context) { return context.float32Precision(Backend::CUDA, Op::CONV) == Value::TF32; }
  static void set(Context& context, bool on) {
    context.setFloat32Precision(Backend::CUDA, Op::CONV, on ? Value::TF32 : Value::IEEE);
  }
};

template <typename Context>
struct Tf32<Context, std::enable_if_t<!std::is_enum<std::tuple_element_t<0, Setting<Context>>>::value>> {
  static bool get(const Context& context) { return context.float32Precision("cuda", "conv") == "tf32"; }
  static void set(Context& context, bool on) { context.setFloat32Precision("cuda", "conv", on ? "tf32" : "ieee"); }
};

class Settings {
 public:
  Settings(bool benchmark, bool deterministic, bool allow_tf32)
      : benchmark_(benchmark && !at::globalContext().benchmarkCuDNN()),
        deterministic_(deterministic && !at::globalContext().deterministicCuDNN()),
        no_tf32_(!allow_tf32 && Tf32<at::Context>::get(at::globalContext())) {
    set(true);
  }
  ~Settings() { set(false); }

 private:
  void set(bool on) const {
    if (benchmark_) at::globalContext().setBenchmarkCuDNN(on);
    if (deterministic_) at::globalContext().setDeterministicCuDNN(on);
    if (no_tf32_) Tf32<at::Context>::set(at::globalContext(), !on);
  }
  const bool benchmark_, deterministic_, no_tf32_;
};

// Stands for a tensor of which only the shape is read.
inline at::Tensor shaped(const at::Tensor& like, at::IntArrayRef sizes) { return like.new_empty({1}).expand(sizes); }

inline std::vector<int64_t> no_padding(at::IntArrayRef padding) { return std::vector<int64_t>(padding.size(), 0); }

}  // namespace convolution

inline at::Tensor cudnn_convolution(const at::Tensor& input, const at::Tensor& weight,
                                    const c10::optional<at::Tensor>& bias, at::IntArrayRef padding,
                                    at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups,
                                    bool benchmark, bool deterministic) {
  const convolution::Settings settings(benchmark, deterministic, true);
  return at::convolution(input, weight, bias, stride, padding, dilation, false, convolution::no_padding(padding),
                         groups);
}

inline std::tuple<at::Tensor, at::Tensor> cudnn_convolution_backward(
    const at::Tensor& input, const at::Tensor& grad_output, const at::Tensor& weight, at::IntArrayRef padding,
    at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups, bool benchmark, bool deterministic,
    bool allow_tf32, std::array<bool, 2> wanted) {
  const convolution::Settings settings(benchmark, deterministic, allow_tf32);
  auto grads = at::convolution_backward(grad_output, input, weight, c10::nullopt, stride, padding, dilation, false,
                                        convolution::no_padding(padding), groups, {wanted[0], wanted[1], false});
  return std::make_tuple(std::get<0>(grads), std::get<1>(grads));
}

inline std::tuple<at::Tensor, at::Tensor> cudnn_convolution_transpose_backward(
    const at::Tensor& input, const at::Tensor& grad_output, const at::Tensor& weight, at::IntArrayRef padding,
    at::IntArrayRef output_padding, at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups, bool benchmark,
    bool deterministic, bool allow_tf32, std::array<bool, 2> wanted) {
  const convolution::Settings settings(benchmark, deterministic, allow_tf32);
  auto grads = at::convolution_backward(grad_output, input, weight, c10::nullopt, stride, padding, dilation, true,
                                        output_padding, groups, {wanted[0], wanted[1], false});
  return std::make_tuple(std::get<0>(grads), std::get<1>(grads));
}

inline at::Tensor cudnn_convolution_backward_input(at::IntArrayRef input_size, const at::Tensor& grad_output,
                                                   const at::Tensor& weight, at::IntArrayRef padding,
                                                   at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups,
                                                   bool benchmark, bool deterministic, bool allow_tf32 = true) {
  return std::get<0>(thc2aten::cudnn_convolution_backward(convolution::shaped(grad_output, input_size), grad_output,
                                                          weight, padding, stride, dilation, groups, benchmark,
                                                          deterministic, allow_tf32, {true, false}));
}

inline at::Tensor cudnn_convolution_backward_weight(at::IntArrayRef weight_size, const at::Tensor& grad_output,
                                                    const at::Tensor& input, at::IntArrayRef padding,
                                                    at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups,
                                                    bool benchmark, bool deterministic, bool allow_tf32 = true) {
  return std::get<1>(thc2aten::cudnn_convolution_backward(input, grad_output,
                                                          convolution::shaped(grad_output, weight_size), padding,
                                                          stride, dilation, groups, benchmark, deterministic,
                                                          allow_tf32, {false, true}));
}

// The gradient of a transposed convolution's input is a plain convolution.
inline at::Tensor cudnn_convolution_transpose_backward_input(const at::Tensor& grad_output, const at::Tensor& weight,
                                                             at::IntArrayRef padding, at::IntArrayRef stride,
                                                             at::IntArrayRef dilation, int64_t groups, bool benchmark,
                                                             bool deterministic, bool allow_tf32 = true) {
  const convolution::Settings settings(benchmark, deterministic, allow_tf32);
  return thc2aten::cudnn_convolution(grad_output, weight, c10::nullopt, padding, stride, dilation, groups, benchmark,
                                     deterministic);
}

inline at::Tensor cudnn_convolution_transpose_backward_weight(at::IntArrayRef weight_size,
                                                              const at::Tensor& grad_output, const at::Tensor& input,
                                                              at::IntArrayRef padding, at::IntArrayRef stride,
                                                              at::IntArrayRef dilation, int64_t groups, bool benchmark,
                                                              bool deterministic, bool allow_tf32 = true) {
  return thc2aten::cudnn_convolution_backward_weight(weight_size, input, grad_output, padding, stride, dilation,
                                                     groups, benchmark, deterministic, allow_tf32);
}

inline at::Tensor cudnn_convolution_backward_bias(const at::Tensor& grad_output) {
  return grad_output.transpose(0, 1).flatten(1).sum(1);
}

// The earliest form of cudnn_convolution_backward, which also gave the gradient of the bias.
inline std::tuple<at::Tensor, at::Tensor, at::Tensor> cudnn_convolution_backward_with_bias(
    const at::Tensor& input, const at::Tensor& grad_output, const at::Tensor& weight, at::IntArrayRef padding,
    at::IntArrayRef stride, at::IntArrayRef dilation, int64_t groups, bool benchmark, bool deterministic,
    std::array<bool, 3> wanted) {
  auto grads = thc2aten::cudnn_convolution_backward(input, grad_output, weight, padding, stride, dilation, groups,
                                                    benchmark, deterministic, true, {wanted[0], wanted[1]});
  return std::make_tuple(std::get<0>(grads), std::get<1>(grads),
                         wanted[2] ? thc2aten::cudnn_convolution_backward_bias(grad_output) : at::Tensor());
}

}  // namespace thc2aten

#endif  // THC2ATEN_CONVOLUTION_H
