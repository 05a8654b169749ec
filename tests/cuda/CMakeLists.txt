# The kernels' tests are compiled once, for the model of a warp and for a GPU.
add_library(cuda_cases OBJECT scan_test.cpp product_test.cpp)
target_include_directories(cuda_cases PUBLIC ..)
target_link_libraries(cuda_cases PUBLIC fibril_base GTest::gtest_main)
target_compile_options(cuda_cases PRIVATE -O0)

add_executable(test_cuda fiber.cpp instructions.cpp look_back_test.cpp model.cpp model_device.cpp)
target_link_libraries(test_cuda PRIVATE cuda_cases fibril_cuda)
add_test(NAME cuda COMMAND test_cuda --gtest_brief=1)

if(TARGET fibril_cudart)
  target_sources(test_cuda PRIVATE ptx_test.cpp)
  set_source_files_properties(
    ptx_test.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS FIBRIL_PTX_FOLDER="${PROJECT_BINARY_DIR}/src/cuda")

  add_executable(test_gpu EXCLUDE_FROM_ALL gpu_device.cpp)
  target_link_libraries(test_gpu PRIVATE cuda_cases fibril fibril_cudart)
  add_subdirectory(${PROJECT_SOURCE_DIR}/bench/cuda ${PROJECT_BINARY_DIR}/bench/cuda
                   EXCLUDE_FROM_ALL)
endif()
