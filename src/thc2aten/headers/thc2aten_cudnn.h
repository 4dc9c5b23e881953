// The algorithm queries that cuDNN 8 removed, for cuDNN 7 to 9. Written by thc2aten; MIT licence.
//
// Each picks the first algorithm in cuDNN's ranking that works and fits the preference. The limit
// binds only under "specify workspace limit", as it used to.
#ifndef THC2ATEN_CUDNN_H
#define THC2ATEN_CUDNN_H

#include <cudnn.h>

#include <cstddef>
#include <vector>

namespace thc2aten {

enum FwdPreference { kFwdNoWorkspace, kFwdPreferFastest, kFwdSpecifyWorkspaceLimit };
enum BwdDataPreference { kBwdDataNoWorkspace, kBwdDataPreferFastest, kBwdDataSpecifyWorkspaceLimit };
enum BwdFilterPreference { kBwdFilterNoWorkspace, kBwdFilterPreferFastest, kBwdFilterSpecifyWorkspaceLimit };

template <typename Record, typename Count, typename Rank, typename Workspace, typename First, typename Second,
          typename Result, typename Algorithm>
cudnnStatus_t first_fitting_algorithm(Count count, Rank rank, Workspace workspace, cudnnHandle_t handle, First a,
                                      Second b, cudnnConvolutionDescriptor_t convolution, Result c, int preference,
                                      size_t limit, Algorithm* algorithm) {
  if (!algorithm || preference < kFwdNoWorkspace || preference > kFwdSpecifyWorkspaceLimit) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  int most = 0, found = 0;
  cudnnStatus_t status = count(handle, &most);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  std::vector<Record> records(most);
  status = rank(handle, a, b, convolution, c, most, &found, records.data());
  if (status != CUDNN_STATUS_SUCCESS) return status;
  if (preference == kFwdNoWorkspace) limit = 0;
  for (int i = 0; i < found; ++i) {
    // A record's own figure may be for another math type than the descriptor's.
    size_t bytes = 0;
    if (records[i].status == CUDNN_STATUS_SUCCESS &&
        workspace(handle, a, b, convolution, c, records[i].algo, &bytes) == CUDNN_STATUS_SUCCESS &&
        (preference == kFwdPreferFastest || bytes <= limit)) {
      *algorithm = records[i].algo;
      return CUDNN_STATUS_SUCCESS;
    }
  }
  return CUDNN_STATUS_NOT_SUPPORTED;
}

inline cudnnStatus_t get_convolution_forward_algorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                       cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t conv,
                                                       cudnnTensorDescriptor_t y, FwdPreference preference,
                                                       size_t limit, cudnnConvolutionFwdAlgo_t* algorithm) {
  return first_fitting_algorithm<cudnnConvolutionFwdAlgoPerf_t>(
      cudnnGetConvolutionForwardAlgorithmMaxCount, cudnnGetConvolutionForwardAlgorithm_v7,
      cudnnGetConvolutionForwardWorkspaceSize, handle, x, w, conv, y, preference, limit, algorithm);
}

inline cudnnStatus_t get_convolution_backward_data_algorithm(cudnnHandle_t handle, cudnnFilterDescriptor_t w,
                                                             cudnnTensorDescriptor_t dy,
                                                             cudnnConvolutionDescriptor_t conv,
                                                             cudnnTensorDescriptor_t dx, BwdDataPreference preference,
                                                             size_t limit, cudnnConvolutionBwdDataAlgo_t* algorithm) {
  return first_fitting_algorithm<cudnnConvolutionBwdDataAlgoPerf_t>(
      cudnnGetConvolutionBackwardDataAlgorithmMaxCount, cudnnGetConvolutionBackwardDataAlgorithm_v7,
      cudnnGetConvolutionBackwardDataWorkspaceSize, handle, w, dy, conv, dx, preference, limit, algorithm);
}

inline cudnnStatus_t get_convolution_backward_filter_algorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                               cudnnTensorDescriptor_t dy,
                                                               cudnnConvolutionDescriptor_t conv,
                                                               cudnnFilterDescriptor_t dw,
                                                               BwdFilterPreference preference, size_t limit,
                                                               cudnnConvolutionBwdFilterAlgo_t* algorithm) {
  return first_fitting_algorithm<cudnnConvolutionBwdFilterAlgoPerf_t>(
      cudnnGetConvolutionBackwardFilterAlgorithmMaxCount, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
      cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, x, dy, conv, dw, preference, limit, algorithm);
}

// The strides of a tensor with no gaps and its last dimension innermost.
inline std::vector<int> packed_strides(int rank, const int* dimensions) {
  std::vector<int> strides(rank > 0 ? rank : 0, 1);
  for (int i = rank - 2; i >= 0; --i) strides[i] = strides[i + 1] * dimensions[i + 1];
  return strides;
}

}  // namespace thc2aten

#endif  // THC2ATEN_CUDNN_H
