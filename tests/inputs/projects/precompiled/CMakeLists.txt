# target_precompile_headers for HIP through the C++ compiler, with each way to reuse a header.
cmake_minimum_required(VERSION 3.21...4.0)
project(precompiled LANGUAGES CXX)
find_package(hip REQUIRED)
add_compile_options(-Werror)

add_library(device STATIC kernel.cpp)
target_link_libraries(device PRIVATE hip::device)
target_precompile_headers(device PRIVATE value.h device.h)

add_library(plain OBJECT main.cpp)
target_precompile_headers(plain PRIVATE value.h)

add_library(device_reusing_plain OBJECT main.cpp)
target_link_libraries(device_reusing_plain PRIVATE hip::device)
target_precompile_headers(device_reusing_plain REUSE_FROM plain)

add_executable(app main.cpp)
target_link_libraries(app PRIVATE hip::host)
target_precompile_headers(app REUSE_FROM device)
