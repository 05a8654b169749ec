# The kernels' tests run on the model of a warp here, and on a GPU in bench/cuda.
set(cuda_cases ${CMAKE_CURRENT_SOURCE_DIR}/scan_test.cpp ${CMAKE_CURRENT_SOURCE_DIR}/product_test.cpp)
set_source_files_properties(${cuda_cases} PROPERTIES COMPILE_OPTIONS -O0)
add_executable(test_cuda fiber.cpp instructions.cpp look_back_test.cpp model.cpp model_device.cpp
                         ${cuda_cases})
target_include_directories(test_cuda PRIVATE ..)
target_link_libraries(test_cuda PRIVATE fibril_cuda GTest::gtest_main)
add_test(NAME cuda COMMAND test_cuda --gtest_brief=1)

if(TARGET fibril_cudart)
  target_sources(test_cuda PRIVATE ptx_test.cpp)
  set_source_files_properties(
    ptx_test.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS FIBRIL_PTX_FOLDER="${PROJECT_BINARY_DIR}/src/cuda")

  add_subdirectory(${PROJECT_SOURCE_DIR}/bench/cuda ${PROJECT_BINARY_DIR}/bench/cuda
                   EXCLUDE_FROM_ALL)
endif()
