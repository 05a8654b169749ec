# Finds the libraries, and names all that are missing at once.

set(missing "")
macro(fibril_need found what debian_package)
  if(NOT ${found})
    string(APPEND missing "\n  ${what} (Debian and Ubuntu: apt install ${debian_package})")
  endif()
endmacro()

find_package(Threads REQUIRED)

# LLVM's own CMake package would drag in Z3, libxml2 and libedit, none of which the JIT uses.
find_program(FIBRIL_LLVM_CONFIG NAMES llvm-config-19 llvm-config HINTS /usr/lib/llvm-19/bin)
function(fibril_llvm_config result)
  execute_process(COMMAND ${FIBRIL_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${result} ${output} PARENT_SCOPE)
endfunction()
fibril_llvm_config(llvm_version --version)
if(llvm_version MATCHES "^19\\.")
  fibril_llvm_config(llvm_includes --includedir)
  fibril_llvm_config(llvm_archives --link-static --libfiles orcjit native passes)
endif()
fibril_need(llvm_archives "LLVM 19 with its static libraries; FIBRIL_LLVM_CONFIG may name its llvm-config"
            llvm-19-dev)

find_package(fmt QUIET)
fibril_need(fmt_FOUND fmt libfmt-dev)
find_package(ZLIB QUIET)
fibril_need(ZLIB_FOUND zlib zlib1g-dev)
find_library(FIBRIL_DEFLATE deflate)
fibril_need(FIBRIL_DEFLATE libdeflate libdeflate-dev)
find_package(BZip2 QUIET)
fibril_need(BZIP2_FOUND bzip2 libbz2-dev)
find_package(LibLZMA QUIET)
fibril_need(LIBLZMA_FOUND liblzma liblzma-dev)
find_package(LibArchive QUIET)
fibril_need(LibArchive_FOUND libarchive libarchive-dev)
find_package(PNG QUIET)
fibril_need(PNG_FOUND libpng libpng-dev)
find_library(FIBRIL_ZSTD zstd)
fibril_need(FIBRIL_ZSTD Zstandard libzstd-dev)
find_library(FIBRIL_SLEEF sleef)
fibril_need(FIBRIL_SLEEF SLEEF libsleef-dev)
find_path(FIBRIL_XXHASH xxhash.h)
fibril_need(FIBRIL_XXHASH xxHash libxxhash-dev)
find_path(FIBRIL_UTFCPP utf8cpp/utf8.h)
fibril_need(FIBRIL_UTFCPP UTF8-CPP libutfcpp-dev)
find_path(FIBRIL_FAST_FLOAT fast_float/fast_float.h)
fibril_need(FIBRIL_FAST_FLOAT fast_float libfast-float-dev)
find_package(CLI11 QUIET)
fibril_need(CLI11_FOUND CLI11 libcli11-dev)
find_package(nlohmann_json QUIET)
fibril_need(nlohmann_json_FOUND nlohmann-json nlohmann-json3-dev)
if(FIBRIL_TESTS)
  find_package(GTest QUIET)
  fibril_need(GTest_FOUND GoogleTest libgtest-dev)
endif()

if(missing)
  message(FATAL_ERROR "Fibril needs these, and did not find them:${missing}\n"
                      "On Debian 12, ./dev setup installs them all.")
endif()

# Debian's shared libarchive loads libxml2 and ICU. Of the static one, only tar and zip are linked,
# which need the codecs and Nettle.
add_library(fibril_packing INTERFACE)
find_library(FIBRIL_STATIC_ARCHIVE libarchive.a)
find_library(FIBRIL_NETTLE nettle)
if(FIBRIL_STATIC_ARCHIVE AND FIBRIL_NETTLE)
  target_include_directories(fibril_packing SYSTEM INTERFACE ${LibArchive_INCLUDE_DIRS})
  target_link_libraries(fibril_packing INTERFACE ${FIBRIL_STATIC_ARCHIVE} ${FIBRIL_NETTLE})
else()
  target_link_libraries(fibril_packing INTERFACE LibArchive::LibArchive)
endif()
target_link_libraries(fibril_packing INTERFACE ${FIBRIL_DEFLATE} ZLIB::ZLIB BZip2::BZip2
                      LibLZMA::LibLZMA ${FIBRIL_ZSTD})

add_library(fibril_llvm INTERFACE)
target_include_directories(fibril_llvm SYSTEM INTERFACE ${llvm_includes})
target_link_libraries(fibril_llvm INTERFACE ${llvm_archives} ZLIB::ZLIB ${FIBRIL_ZSTD}
                      ${CMAKE_DL_LIBS})
