// The one function of bcryptprimitives.dll that Rust's standard library calls. Debian 12's Wine 8 lacks that library.

#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T len) {
    return RtlGenRandom(bytes, (ULONG)len);
}
