find_library(FIBRIL_CUBLAS cublas HINTS ${fibril_cuda_libraries})
if(NOT FIBRIL_CUBLAS)
  add_custom_target(time_gpu COMMAND ${CMAKE_COMMAND} -E echo "The timings need cuBLAS"
                             COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

fibril_nvcc(cub cub_scan.cu)
add_executable(time_gpu main.cpp harness.cpp products.cpp scans.cpp ${cub})
target_link_libraries(time_gpu PRIVATE fibril fibril_base fibril_cudart ${FIBRIL_CUBLAS})
