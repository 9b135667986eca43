# HIP as a language of CMake's, with a library of plain and one of relocatable device code.
cmake_minimum_required(VERSION 3.21)
project(language LANGUAGES C HIP)
find_package(hip 6.0 REQUIRED)

add_library(plain STATIC ../plain.hip)
add_library(relocatable STATIC ../callee.hip)
add_executable(app ../caller.hip)
target_link_libraries(app PRIVATE plain relocatable hip::host)
target_compile_options(relocatable PUBLIC -fgpu-rdc)
target_link_options(relocatable PUBLIC -fgpu-rdc)
set_target_properties(plain PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
target_link_options(plain INTERFACE -flto)
