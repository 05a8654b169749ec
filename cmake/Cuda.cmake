# Defines the target fibril_cudart if there is an nvcc that works. Nothing here stops a build.
#
# CMake's own CUDA language is not used: it would hand nvcc the host compiler's flags, and put
# commands that clang-tidy cannot follow in the compilation database.

option(FIBRIL_CUDA "Build the CUDA back end if a working nvcc is found" ON)

# fibril_nvcc(OBJECT SOURCE [FLAG...]) compiles a .cu file, and names its object in OBJECT.
function(fibril_nvcc object source)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${source}.o)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${FIBRIL_NVCC} ${fibril_nvcc_flags} ${ARGN} -I${PROJECT_SOURCE_DIR}/src -MD -MF
            ${output}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMENT "Building CUDA object ${source}.o"
    VERBATIM)
  set(${object} ${output} PARENT_SCOPE)
endfunction()

set(fibril_nvcc_flags
    -std=c++20 -O2 --expt-relaxed-constexpr -ccbin=${CMAKE_CXX_COMPILER}
    -Xcompiler=-fPIC,-fvisibility=hidden -Xptxas=--warn-on-spills
    -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90
    # Later GPUs compile this when they load it.
    -gencode=arch=compute_90,code=compute_90)

# The sanitizers see the kernels through the model of a warp, and CUDA's driver clashes with them.
if(NOT FIBRIL_CUDA OR FIBRIL_SANITIZE)
  message(STATUS "CUDA back end: off")
  return()
endif()

find_program(FIBRIL_NVCC nvcc)
if(NOT FIBRIL_NVCC)
  message(STATUS "CUDA back end: off, since nvcc was not found")
  return()
endif()

# Builds a small program as the library will be built. The runtime is static, and loads the driver
# only when it is first called.
function(fibril_find_cuda_runtime)
  file(REAL_PATH ${FIBRIL_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  cmake_path(GET bin PARENT_PATH root)
  file(GLOB roots ${root}/targets/*)
  find_path(headers cuda_runtime_api.h HINTS ${root} ${roots} PATH_SUFFIXES include NO_CACHE)
  find_library(runtime cudart_static HINTS ${root} ${roots} PATH_SUFFIXES lib64 lib NO_CACHE)
  if(NOT headers OR NOT runtime)
    message(STATUS "CUDA back end: off, since ${FIBRIL_NVCC} has no static runtime beside it")
    return()
  endif()

  set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/cuda-probe)
  file(WRITE ${probe}.cu [[
    #include <array>
    #include <cmath>
    __global__ void kernel(std::array<float, 1>* x) { (*x)[0] = 0; }
    int main() { kernel<<<1, 1>>>(nullptr); return cudaMemPoolCreate(nullptr, nullptr); }
  ]])
  execute_process(COMMAND ${FIBRIL_NVCC} ${fibril_nvcc_flags} -c ${probe}.cu -o ${probe}.o
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(status EQUAL 0)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${probe}.o ${runtime} -pthread -ldl -lrt
                            -o ${probe}
                    RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  endif()
  if(NOT status EQUAL 0)
    message(STATUS "CUDA back end: off, since ${FIBRIL_NVCC} cannot build for sm_80 and sm_90 "
                   "with ${CMAKE_CXX_COMPILER} (${status})\n${log}")
    return()
  endif()

  add_library(fibril_cudart INTERFACE)
  target_include_directories(fibril_cudart SYSTEM INTERFACE ${headers})
  target_link_libraries(fibril_cudart INTERFACE ${runtime} Threads::Threads ${CMAKE_DL_LIBS} rt)
  cmake_path(GET runtime PARENT_PATH folder)
  set(fibril_cuda_libraries ${folder} PARENT_SCOPE)
  message(STATUS "CUDA back end: on, with ${FIBRIL_NVCC}")
endfunction()
fibril_find_cuda_runtime()
