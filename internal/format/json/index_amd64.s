//go:build !purego

#include "textflag.h"

#define BYTES(c, y) MOVL $c, AX; VMOVD AX, X0; VPBROADCASTB X0, y

// LIST appends the places of the bits of BX, which holds a byte of marks times 16. It writes eight, and keeps as many as are set.
// X7 has the place in the text of the byte's first bit.
#define LIST \
	ANDL    $0xff0, BX; \
	VPADDW  (R8)(BX*1), X7, X4; \
	VMOVDQU X4, (DI); \
	POPCNTL BX, BX; \
	VPADDW  X8, X7, X7; \
	LEAQ    (DI)(BX*2), DI

TEXT ·indexTextAVX2(SB), NOSPLIT, $0-49
	BYTES(0x02, Y1) // swaps the quote with the space, so that it follows the control characters
	BYTES(0x20, Y2)
	BYTES(0x5c, Y3) // a backslash
	MOVL         $8, AX
	VMOVD        AX, X0
	VPBROADCASTW X0, X8
	VPXOR        Y7, Y7, Y7
	VPXOR        Y9, Y9, Y9 // all the bytes' bits
	LEAQ         ·bitPlaces(SB), R8
	MOVQ         index_base+0(FP), DI
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), CX
	ADDQ         SI, CX

step:
	VMOVDQU   (SI), Y0
	VPOR      Y0, Y9, Y9
	VPXOR     Y0, Y1, Y4
	VPMINUB   Y4, Y2, Y5
	VPCMPEQB  Y4, Y5, Y4
	VPCMPEQB  Y0, Y3, Y5
	VPOR      Y4, Y5, Y4
	VPMOVMSKB Y4, AX
	MOVL      AX, BX
	SHLL      $4, BX
	LIST
	MOVL      AX, BX
	SHRL      $4, BX
	LIST
	MOVL      AX, BX
	SHRL      $12, BX
	LIST
	MOVL      AX, BX
	SHRL      $20, BX
	LIST
	ADDQ      $32, SI
	CMPQ      SI, CX
	JB        step
	VPMOVMSKB Y9, AX
	TESTL     AX, AX
	SETEQ     ascii+48(FP)
	VZEROUPPER
	RET

TEXT ·indexTextAVX512(SB), NOSPLIT, $0-49
	MOVL         $0x02, AX
	VPBROADCASTB AX, Z1
	MOVL         $0x20, AX
	VPBROADCASTB AX, Z2
	MOVL         $0x5c, AX
	VPBROADCASTB AX, Z3
	MOVL         $64, AX
	VPBROADCASTW AX, Z8
	VPXORQ       Z7, Z7, Z7
	VPXORQ       Z9, Z9, Z9
	VMOVDQU8     ·bytePlaces(SB), Z6
	MOVQ         index_base+0(FP), DI
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), CX
	ADDQ         SI, CX

step:
	VMOVDQU8    (SI), Z0
	VPORQ       Z0, Z9, Z9
	VPXORQ      Z0, Z1, Z4
	VPCMPUB     $2, Z2, Z4, K1 // at most
	VPCMPEQB    Z0, Z3, K2
	KORQ        K1, K2, K1
	VPCOMPRESSB Z6, K1, Z0
	KMOVQ       K1, AX
	POPCNTQ     AX, AX
	VPMOVZXBW   Y0, Z4
	VPADDW      Z4, Z7, Z4
	VMOVDQU16   Z4, (DI)
	CMPL        AX, $32
	JA          dense

listed:
	LEAQ     (DI)(AX*2), DI
	VPADDW   Z8, Z7, Z7
	ADDQ     $64, SI
	CMPQ     SI, CX
	JB       step
	VPMOVB2M Z9, K1
	KORTESTQ K1, K1
	SETEQ    ascii+48(FP)
	VZEROUPPER
	RET

dense:
	VEXTRACTI64X4 $1, Z0, Y0
	VPMOVZXBW     Y0, Z4
	VPADDW        Z4, Z7, Z4
	VMOVDQU16     Z4, 64(DI)
	JMP           listed
