add_library(fibril_cuda STATIC check.cpp)
target_link_libraries(fibril_cuda PUBLIC fibril_base)
target_link_libraries(fibril_api PUBLIC fibril_cuda)

if(TARGET fibril_cudart)
  # The tests read the PTX that is kept.
  fibril_nvcc(kernels kernels.cu --keep --keep-dir=${CMAKE_CURRENT_BINARY_DIR})
  target_sources(fibril_cuda PRIVATE runtime.cpp ${kernels})
  target_link_libraries(fibril_cuda PRIVATE fibril_cudart)
else()
  target_sources(fibril_cuda PRIVATE absent.cpp)
endif()
