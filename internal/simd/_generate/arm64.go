package main

import (
	"fmt"
	"log"
	"math/bits"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// x86's general registers become R0 to R15. These others are the translation's own. R18 belongs to the platform,
// R27 to Go's assembler, and R28 to its runtime.
const (
	spareAddress  = "R16"
	spareValue    = "R17"
	constantsBase = "R19"
)

// arm64 is the state of a file's translation.
type arm64 struct {
	constants *ir.Global     // all of them, so that one instruction loads any
	offsets   map[string]int // in constants, by the name of a vector

	function      string
	nodes         []ir.Node
	usesConstants bool
}

// translate is the pass that rewrites a compiled file for arm64.
func translate(file *ir.File) error {
	a := &arm64{constants: ir.NewStaticGlobal("constants"), offsets: map[string]int{}}
	a.constants.Attributes = attr.RODATA | attr.NOPTR
	var sections []ir.Section
	for _, section := range file.Sections {
		if global, ok := section.(*ir.Global); ok {
			a.offsets[global.Symbol.Name] = a.constants.Size
			for _, datum := range global.Data {
				a.constants.Append(datum.Value)
			}
		} else {
			sections = append(sections, section)
		}
	}
	for _, function := range file.Functions() {
		a.translateFunction(function)
	}
	file.Sections = append(sections, a.constants)
	return nil
}

func (a *arm64) translateFunction(function *ir.Function) {
	a.function, a.nodes, a.usesConstants = function.Name, nil, false
	a.emit("MOVD", "$%s(SB), %s", a.constants.Symbol, constantsBase)
	previous := ""
	for _, node := range function.Nodes {
		in, ok := node.(*ir.Instruction)
		switch {
		case !ok:
			a.nodes = append(a.nodes, node)
			continue
		case in.IsConditional && previous != "CMPQ":
			log.Fatalf("%s: %s must follow a comparison, since no other instruction sets arm64's flags", a.function, in.Opcode)
		case slices.ContainsFunc(in.Operands, IsXMM):
			a.vectorInstruction(in.Opcode, in.Operands)
		default:
			a.generalInstruction(in.Opcode, in.Operands)
		}
		previous = in.Opcode
	}
	if !a.usesConstants {
		a.nodes = a.nodes[1:]
	}
	function.Nodes, function.ISA, function.LocalSize = a.nodes, nil, 0 // The frame only saved x86's base pointer.
}

// text is operands that are already written out.
type text string

func (t text) Asm() string { return string(t) }

func (a *arm64) emit(opcode, operands string, arguments ...any) {
	a.nodes = append(a.nodes, &ir.Instruction{Opcode: opcode, Operands: []Op{text(fmt.Sprintf(operands, arguments...))}})
}

// generalInstruction translates one that has no vector operand.
func (a *arm64) generalInstruction(opcode string, operands []Op) {
	switch opcode {
	case "RET":
		a.nodes = append(a.nodes, &ir.Instruction{Opcode: opcode, IsTerminal: true})
	case "VZEROUPPER":
	case "JL", "JGE", "JNE":
		a.emit(map[string]string{"JL": "BLT", "JGE": "BGE", "JNE": "BNE"}[opcode], "%s", operands[0].Asm())
	case "MOVQ":
		a.emit("MOVD", "%s, %s", a.place(operands[0], 8), a.place(operands[1], 8))
	case "MOVL", "MOVLQSX":
		a.emit(choose(opcode == "MOVL", "MOVWU", "MOVW"), "%s, %s", a.place(operands[0], 4), general(operands[1]))
	case "XORL":
		if general(operands[0]) != general(operands[1]) {
			log.Fatalf("%s: XORL has a translation only where it clears a register", a.function)
		}
		a.emit("MOVD", "ZR, %s", general(operands[1]))
	case "LEAQ":
		a.computeAddress(operands[0].(Mem), general(operands[1]))
	case "PREFETCHT0", "PREFETCHT1":
		a.computeAddress(operands[0].(Mem), spareAddress)
		a.emit("PRFM", "(%s), %s", spareAddress, choose(opcode == "PREFETCHT0", "PLDL1KEEP", "PLDL2KEEP"))
	case "CMPQ":
		a.emit("CMP", "%s, %s", a.value(operands[1]), a.value(operands[0]))
	case "DECQ":
		a.generalInstruction("SUBQ", []Op{U8(1), operands[0]})
	case "ADDQ", "SUBQ", "ORQ", "IMULQ", "SHLQ":
		names := map[string]string{"ADDQ": "ADD", "SUBQ": "SUB", "ORQ": "ORR", "IMULQ": "MUL", "SHLQ": "LSL"}
		a.emit(names[opcode], "%s, %s", a.value(operands[0]), a.value(operands[1]))
		if IsMem(operands[1]) {
			a.emit("MOVD", "%s, %s", spareValue, a.address(operands[1], 8))
		}
	default:
		log.Fatalf("%s: %s has no translation to arm64", a.function, opcode)
	}
}

func general(register Op) string {
	if IsPseudo(register) {
		log.Fatalf("%s has no translation to arm64, whose routines have no frame", register.Asm())
	}
	return fmt.Sprint("R", reg.ToPhysical(register.(reg.Register)).PhysicalIndex())
}

// place returns an operand of a move of so many bytes.
func (a *arm64) place(operand Op, size int) string {
	if IsMem(operand) {
		return a.address(operand, size)
	}
	return a.value(operand)
}

// value returns a constant or a register. It loads an operand that is in memory, as one at most of an instruction's is.
func (a *arm64) value(operand Op) string {
	switch {
	case IsMem(operand):
		a.emit("MOVD", "%s, %s", a.address(operand, 8), spareValue)
		return spareValue
	case IsRegister(operand):
		return general(operand)
	}
	return operand.Asm()
}

// address returns the operand for so many bytes of memory, after any arithmetic that arm64 cannot do in the access.
func (a *arm64) address(operand Op, size int) string {
	m := operand.(Mem)
	switch {
	case m.Symbol.Static:
		a.usesConstants = true
		return fmt.Sprintf("%d(%s)", a.offsets[m.Symbol.Name]+m.Disp, constantsBase)
	case strings.HasSuffix(m.Asm(), "(FP)"):
		return m.Asm()
	case m.Index == nil:
		return fmt.Sprintf("%d(%s)", m.Disp, general(m.Base))
	case m.Disp == 0 && int(m.Scale) == size:
		return fmt.Sprintf("(%s)(%s)", general(m.Base), scaledIndex(m))
	}
	a.computeAddress(m.Offset(-m.Disp), spareAddress)
	return fmt.Sprintf("%d(%s)", m.Disp, spareAddress)
}

func scaledIndex(m Mem) string {
	return fmt.Sprintf("%s<<%d", general(m.Index), bits.TrailingZeros8(m.Scale))
}

func (a *arm64) computeAddress(m Mem, into string) {
	base := general(m.Base)
	if m.Index != nil {
		a.emit("ADD", "%s, %s, %s", scaledIndex(m), base, into)
		base = into
	}
	if m.Disp != 0 || base != into {
		a.emit("ADD", "$%d, %s, %s", m.Disp, base, into)
	}
}
