# foretune_embed_model(target name file) builds a model file into `target`. In C++, "<name>.h" then declares
# `std::string_view name()`; in C and C++ alike, `name_bytes` and `name_size`.
function(foretune_embed_model target name file)
  if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "foretune_embed_model: '${name}' is not an identifier")
  endif()
  cmake_path(ABSOLUTE_PATH file NORMALIZE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_models)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  set(source ${folder}/${name}.c)
  if(CXX IN_LIST languages)
    set(source ${folder}/${name}.cpp)
  endif()
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
__asm__(".pushsection .rodata\n.globl @name@_bytes, @name@_size\n.hidden @name@_bytes, @name@_size\n"
        "@name@_bytes: .incbin \"@file@\"\n1: .balign 8\n@name@_size: .quad 1b - @name@_bytes\n.popsection");
]])
  file(CONFIGURE OUTPUT ${folder}/${name}.h @ONLY CONTENT [[
#pragma once
#include <stdint.h>
#ifdef __cplusplus
#include <string_view>
extern "C" {
#endif
extern const char @name@_bytes[];
extern const uint64_t @name@_size;
#ifdef __cplusplus
}
inline std::string_view @name@() { return {@name@_bytes, @name@_size}; }
#endif
]])
  set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
