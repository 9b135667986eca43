include("${CMAKE_CURRENT_LIST_DIR}/locate.cmake")
list(APPEND CMAKE_PREFIX_PATH "${_wavecc_root}")  # for its other packages
list(REMOVE_DUPLICATES CMAKE_PREFIX_PATH)
include("${_wavecc_hip}/hip-config.cmake")
