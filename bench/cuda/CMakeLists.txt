find_library(FIBRIL_CUBLAS cublas HINTS ${fibril_cuda_libraries})
if(NOT FIBRIL_CUBLAS)
  add_custom_target(check_gpu COMMAND ${CMAKE_COMMAND} -E echo "The timings need cuBLAS"
                              COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

# It is copied to other machines, so it holds all but cuBLAS and the C library. The sources that use
# fmt are compiled again for that, and only the kernels come from the library.
fibril_nvcc(cub cub_scan.cu)
set(root ${PROJECT_SOURCE_DIR})
file(GLOB base CONFIGURE_DEPENDS ${root}/src/base/*.cpp)
add_executable(
  check_gpu main.cpp harness.cpp products.cpp scans.cpp ${cub} ${cuda_cases}
            ${root}/tests/cuda/gpu_device.cpp ${root}/src/cuda/check.cpp
            ${root}/src/cuda/runtime.cpp ${base})
target_include_directories(check_gpu PRIVATE ${root}/include ${root}/src ${root}/tests)
target_include_directories(check_gpu SYSTEM PRIVATE ${FIBRIL_UTFCPP})
target_link_libraries(check_gpu PRIVATE $<TARGET_FILE:fibril_cuda> fibril_cudart ${FIBRIL_CUBLAS}
                                        fmt::fmt-header-only GTest::gtest)
target_link_options(check_gpu PRIVATE -s -static-libstdc++ -static-libgcc)
add_dependencies(check_gpu fibril_cuda)
