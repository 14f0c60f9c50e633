package main

import (
	"log"
	"slices"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avo knows only x86. So NEON's routines are described as AVX on 16-byte vectors, avo allocates their registers,
// and translate then rewrites each instruction. Where NEON has a better way, a description names its instruction
// through native or accumulate. This file has the vector instructions, and arm64.go the others.

// encoding is a vector instruction, with zeros for its registers. Go's assembler lacks most of them.
type encoding struct {
	name string
	bits uint32
}

// doubleBit turns an instruction on float32 lanes into one on float64 lanes.
const doubleBit = 1 << 22

// floatEncodings go by an opcode without its ending: PS, PD, SS or SD.
var floatEncodings = map[string]encoding{
	"VADD": {"FADD", 0x4e20d400}, "VSUB": {"FSUB", 0x4ea0d400}, "VMUL": {"FMUL", 0x6e20dc00}, "VDIV": {"FDIV", 0x6e20fc00},
	"VFMADD231": {"FMLA", 0x4e20cc00}, "VFNMADD231": {"FMLS", 0x4ea0cc00},
	"VSQRT": {"FSQRT", 0x6ea1f800}, "VCVTDQ2": {"SCVTF", 0x4e21d800},
	"VMAX": {"FMAX", 0x4e20f400}, "VMIN": {"FMIN", 0x4ea0f400}, // These give NaN if either operand is.

	"FMAXNM": {"FMAXNM", 0x4e20c400}, "FABD": {"FABD", 0x6ea0d400}, "FRINTM": {"FRINTM", 0x4e219800},
	"FCMEQ": {"FCMEQ", 0x4e20e400}, "FCMGE": {"FCMGE", 0x6e20e400}, "FCMGT": {"FCMGT", 0x6ea0e400},
	"FMLALANE": {"FMLA by lane 0", 0x4f801000},
}

// otherEncodings go by a whole opcode.
var otherEncodings = map[string]encoding{
	"VANDPS": {"AND", 0x4e201c00}, "VANDPD": {"AND", 0x4e201c00}, "VORPS": {"ORR", 0x4ea01c00}, "VORPD": {"ORR", 0x4ea01c00},
	"VXORPS": {"EOR", 0x6e201c00},
	"VPADDD": {"ADD.4S", 0x4ea08400}, "VPADDQ": {"ADD.2D", 0x4ee08400}, "VPSUBD": {"SUB.4S", 0x6ea08400},
	"VUNPCKLPD": {"ZIP1.2D", 0x4ec03800}, "VUNPCKHPD": {"ZIP2.2D", 0x4ec07800},

	"BIT": {"BIT", 0x6ea01c00}, "NOT": {"NOT", 0x6e205800},
	"TRN1": {"TRN1.4S", 0x4e802800}, "TRN2": {"TRN2.4S", 0x4e806800},
	"EXT8": {"EXT #8", 0x6e004000}, "REV64": {"REV64.4S", 0x4ea00800},
	"FCVTL": {"FCVTL", 0x0e617800}, "FCVTL2": {"FCVTL2", 0x4e617800},
	"CNT": {"CNT", 0x4e205800}, "UADDLP8H": {"UADDLP.8H", 0x6e202800}, "UADDLP4S": {"UADDLP.4S", 0x6e602800},
	"UDOTLANE": {"UDOT by lane 0", 0x6f80e000},
}

// floats ends the name of a floating-point instruction as x86 would, for the element type.
func (t *target) floats(name string) string { return name + choose(t.single(), "PS", "PD") }

// native emits a NEON instruction into a new register. Only the first operand may be in memory.
func (t *target) native(opcode string, operands ...Op) reg.VecVirtual {
	result := t.vector()
	Instruction(&ir.Instruction{
		Opcode: opcode, Operands: append(slices.Clone(operands), result), Inputs: slices.Clone(operands), Outputs: []Op{result},
	})
	return result
}

// accumulate is native for an instruction that reads and writes its last operand.
func accumulate(opcode string, operands ...Op) {
	Instruction(&ir.Instruction{
		Opcode: opcode, Operands: operands, Inputs: slices.Clone(operands), Outputs: []Op{operands[len(operands)-1]},
	})
}

// firstLane loads one element, for an instruction that multiplies by a lane.
func (t *target) firstLane(from Op) reg.VecVirtual { return t.op(VMOVSS, VMOVSD, from) }

// compareNEON is compare. The lanes of its mask are all ones or all zeros.
func (t *target) compareNEON(predicate int, a, b Op) reg.VecVirtual {
	if predicate == notLess {
		return t.native("NOT", t.compareNEON(greater, t.load(b), a))
	}
	names := map[int]string{equal: "FCMEQ", greaterEqual: "FCMGE", greater: "FCMGT"}
	return t.native(t.floats(names[predicate]), b, a)
}

// spareVector is the register for an operand that x86 would read from memory.
const spareVector = 31

// vectorInstruction translates one.
func (a *arm64) vectorInstruction(opcode string, operands []Op) {
	first, last, size := operands[0], operands[len(operands)-1], operandBytes(opcode)
	switch opcode {
	case "VMOVUPS", "VMOVUPD", "VMOVSS", "VMOVSD":
		switch {
		case IsMem(last):
			a.emit(floatMoves[size], "F%d, %s", vectorNumber(first), a.address(last, size))
		case IsMem(first):
			a.emit(floatMoves[size], "%s, F%d", a.address(first, size), vectorNumber(last))
		default:
			a.emit("VMOV", "V%d.B16, V%d.B16", vectorNumber(first), vectorNumber(last))
		}
	case "VBROADCASTSS":
		a.emit("VDUP", "V%d.S[0], V%d.S4", a.vectorValue(first, size), vectorNumber(last))
	case "VMOVDDUP":
		a.emit("VDUP", "V%d.D[0], V%d.D2", a.vectorValue(first, 8), vectorNumber(last))
	case "VPSLLD", "VPSRLD", "VPSLLQ", "VPSRLQ":
		shift, lanes := choose(strings.HasPrefix(opcode, "VPSLL"), "VSHL", "VUSHR"), choose(strings.HasSuffix(opcode, "D"), "S4", "D2")
		a.emit(shift, "%s, V%d.%s, V%d.%s", first.Asm(), vectorNumber(operands[1]), lanes, vectorNumber(last), lanes)
	case "VMOVD":
		a.emit("FMOVS", "F%d, %s", vectorNumber(first), general(last))
	case "VCVTTSS2SIQ", "VCVTTSD2SIQ":
		a.emit(choose(opcode == "VCVTTSS2SIQ", "FCVTZSS", "FCVTZSD"), "F%d, %s", vectorNumber(first), general(last))
	case "VFMADD213PS", "VFMADD213SS": // last = last·operands[1] + first, where first is in memory
		a.emit(floatMoves[size], "%s, F%d", a.address(first, size), spareVector)
		a.word("VFMADD231PS", vectorNumber(operands[1]), vectorNumber(last), spareVector)
		a.emit("VMOV", "V%d.B16, V%d.B16", spareVector, vectorNumber(last))
	default:
		numbers := []int{a.vectorValue(first, size)}
		for _, operand := range operands[1:] {
			numbers = append(numbers, vectorNumber(operand))
		}
		a.word(opcode, numbers...)
	}
}

// floatMoves are the loads and stores of so many bytes.
var floatMoves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// operandBytes returns how much of memory an instruction reads or writes. One on scalars works on all lanes of the
// registers here, but only the first is of use.
func operandBytes(opcode string) int {
	switch {
	case strings.HasSuffix(opcode, "SS"):
		return 4
	case strings.HasSuffix(opcode, "SD"):
		return 8
	}
	return 16
}

// word emits a vector instruction by its encoding. The registers are Vm if it has one, Vn and Vd.
func (a *arm64) word(opcode string, numbers ...int) {
	code, known := otherEncodings[opcode]
	if !known {
		if code, known = floatEncodings[opcode[:len(opcode)-2]]; !known {
			log.Fatalf("%s: %s has no translation to NEON", a.function, opcode)
		}
		if strings.HasSuffix(opcode, "D") {
			code.bits |= doubleBit
		}
	}
	for i, shift := range []int{16, 5, 0}[3-len(numbers):] {
		code.bits |= uint32(numbers[i]) << shift
	}
	a.emit("WORD", "$%#08x // %s V%v", code.bits, code.name, numbers)
}

// vectorValue returns the register that holds an operand, and loads it there if it is in memory.
func (a *arm64) vectorValue(operand Op, size int) int {
	if !IsMem(operand) {
		return vectorNumber(operand)
	}
	a.emit(floatMoves[size], "%s, F%d", a.address(operand, size), spareVector)
	return spareVector
}

func vectorNumber(operand Op) int {
	number := int(reg.ToPhysical(operand.(reg.Register)).PhysicalIndex())
	if number == spareVector {
		log.Fatal("a NEON routine needs too many vector registers")
	}
	return number
}
