#include "textflag.h"

// See the type kernel. The rows of out stay in registers while a and in pass.

#define ROW(a, w, x, y, z) \
	VLD1R (a), [V20.S4]        \
	ADD   R6<<2, a             \
	VFMLA V16.S4, V20.S4, w.S4 \
	VFMLA V17.S4, V20.S4, x.S4 \
	VFMLA V18.S4, V20.S4, y.S4 \
	VFMLA V19.S4, V20.S4, z.S4

TEXT ·neon(SB), NOSPLIT, $0-48
	MOVD out+0(FP), R0
	MOVD a+8(FP), R1
	MOVD down+16(FP), R5
	MOVD across+24(FP), R6
	MOVD in+32(FP), R7
	MOVD depth+40(FP), R8
	ADD  R5<<2, R1, R2
	ADD  R5<<2, R2, R3
	ADD  R5<<2, R3, R4
	MOVD R0, R9
	VLD1.P 64(R9), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1.P 64(R9), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R9), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1.P 64(R9), [V12.S4, V13.S4, V14.S4, V15.S4]

next:
	VLD1.P 64(R7), [V16.S4, V17.S4, V18.S4, V19.S4]
	ROW(R1, V0, V1, V2, V3)
	ROW(R2, V4, V5, V6, V7)
	ROW(R3, V8, V9, V10, V11)
	ROW(R4, V12, V13, V14, V15)
	SUBS $1, R8
	BNE  next

	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], 64(R0)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], 64(R0)
	RET
