//go:build !purego

#include "textflag.h"

// MARK leaves in each byte of v its weight if it is to be listed, and else zero.
#define MARK(v) \
	VORR  v, V11.B16, V11.B16; \
	VCMEQ v, V3.B16, V8.B16; \
	VEOR  V2.B16, v, v; \
	VUMIN V4.B16, v, V9.B16; \
	VCMEQ V9.B16, v, v; \
	VORR  V8.B16, v, v; \
	VAND  V6.B16, v, v

// LIST appends the places of the bits of one byte of the marks in R3, whose counts are in R4.
// It writes eight, and keeps as many as are set. V7 has the place in the text of the byte's first bit.
#define LIST(shift) \
	UBFX $shift, R3, $8, R5; \
	ADD  R5<<4, R8, R5; \
	VLD1 (R5), [V8.H8]; \
	VADD V7.H8, V8.H8, V8.H8; \
	VST1 [V8.H8], (R0); \
	UBFX $shift, R4, $8, R5; \
	VADD V5.H8, V7.H8, V7.H8; \
	ADD  R5<<1, R0, R0

TEXT ·indexTextNEON(SB), NOSPLIT, $0-49
	VMOVI $0x02, V2.B16 // swaps the quote with the space, so that it follows the control characters
	VMOVI $0x5c, V3.B16 // a backslash
	VMOVI $0x20, V4.B16
	VMOVI $0, V7.B16
	VMOVI $0, V11.B16   // all the bytes' bits
	MOVD  $8, R3
	VDUP  R3, V5.H8
	MOVD  $0x8040201008040201, R3
	VDUP  R3, V6.D2
	MOVD  $·bitPlaces(SB), R8
	MOVD  index_base+0(FP), R0
	MOVD  text_base+24(FP), R2
	MOVD  text_len+32(FP), R1

step:
	VLD1.P 32(R2), [V0.B16, V1.B16]
	MARK(V0.B16)
	MARK(V1.B16)
	VADDP  V1.B16, V0.B16, V0.B16
	VADDP  V0.B16, V0.B16, V0.B16
	VADDP  V0.B16, V0.B16, V0.B16
	VCNT   V0.B8, V1.B8
	VMOV   V0.S[0], R3
	VMOV   V1.S[0], R4
	LIST(0)
	LIST(8)
	LIST(16)
	LIST(24)
	SUBS   $32, R1
	BGT    step
	VMOV   V11.D[0], R3
	VMOV   V11.D[1], R4
	ORR    R3, R4
	TST    $0x8080808080808080, R4
	CSET   EQ, R4
	MOVB   R4, ascii+48(FP)
	RET
