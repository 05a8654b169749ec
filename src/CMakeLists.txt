# Each folder is a layer: a static library that links the layers it may use.
function(fibril_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(fibril_${name} STATIC ${sources})
  target_link_libraries(fibril_${name} PUBLIC ${ARGN})
endfunction()

fibril_layer(base fmt::fmt Threads::Threads)
target_include_directories(fibril_base PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
fibril_layer(tensor fibril_base)
target_compile_options(fibril_tensor PRIVATE -O3)
fibril_layer(io fibril_tensor ${FIBRIL_DEFLATE})
target_include_directories(fibril_io SYSTEM PRIVATE ${FIBRIL_FAST_FLOAT})
fibril_layer(lang fibril_tensor)
