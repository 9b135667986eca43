#ifdef __HIP_DEVICE_COMPILE__
#error h
#endif
