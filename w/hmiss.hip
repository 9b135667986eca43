#ifndef __HIP_DEVICE_COMPILE__
#include "no.h"
#endif
