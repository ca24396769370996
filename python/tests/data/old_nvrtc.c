// Linked to a real NVRTC, this is one that knows only Turing. Every later GPU must then go through PTX.

int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* architectures) { return *architectures = 75, 0; }
