# HIP through the C++ compiler. CMake scans C++20 for modules.
cmake_minimum_required(VERSION 3.21...4.0)
project(package LANGUAGES CXX)
find_package(hip REQUIRED)
find_package(rocprim REQUIRED)

add_library(plain STATIC ../plain.hip)
set_source_files_properties(../plain.hip PROPERTIES LANGUAGE CXX)
target_link_libraries(plain PRIVATE hip::device roc::rocprim)
add_executable(app ../host.cpp)
target_link_libraries(app PRIVATE plain hip::host)
target_compile_features(app PRIVATE cxx_std_20)
set_target_properties(app plain PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
