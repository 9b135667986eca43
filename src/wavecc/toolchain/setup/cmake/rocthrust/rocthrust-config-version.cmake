set(_header thrust/rocthrust_version.hpp)
set(_macro ROCTHRUST_VERSION)
include("${CMAKE_CURRENT_LIST_DIR}/../hip/library-version.cmake")
