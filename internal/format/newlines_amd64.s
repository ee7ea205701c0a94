//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// LIST writes the place of the lowest mark in AX, and clears the mark. With no mark, it writes a place that is not kept.
#define LIST(to) \
	TZCNTQ AX, BX; \
	ADDL   CX, BX; \
	MOVW   BX, to; \
	BLSRQ  AX, AX

TEXT ·findNewlinesAVX2(SB), NOSPLIT, $0-56
	MOVL         $0x0a, AX
	VMOVD        AX, X0
	VPBROADCASTB X0, Y0
	MOVQ         found_base+0(FP), DI
	MOVQ         text_base+24(FP), SI
	XORL         CX, CX // the place in the text
	XORL         DX, DX // how many are listed

step:
	VPCMPEQB  (SI)(CX*1), Y0, Y1
	VPCMPEQB  32(SI)(CX*1), Y0, Y2
	VPMOVMSKB Y1, AX
	VPMOVMSKB Y2, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	LEAQ      (DI)(DX*2), R8
	POPCNTQ   AX, BX
	ADDQ      BX, DX

pair:
	LIST(0(R8))
	LIST(2(R8))
	LEAQ 4(R8), R8
	JNZ  pair
	ADDL $64, CX
	CMPL CX, $const_newlineBlock
	JB   step
	MOVQ DX, ret+48(FP)
	VZEROUPPER
	RET
