set(_header hipcub/hipcub_version.hpp)
set(_macro HIPCUB_VERSION)
include("${CMAKE_CURRENT_LIST_DIR}/../hip/library-version.cmake")
