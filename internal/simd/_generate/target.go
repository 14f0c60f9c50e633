package main

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Predicates of VCMPPS and VCMPPD.
const (
	equal        = 0x00
	notLess      = 0x15 // true for NaN
	greaterEqual = 0x1d
	greater      = 0x1e
)

// target is an instruction set with an element type. Its methods hide the differences between them.
// As in Go's assembler, the destination comes last.
type target struct {
	bytes int // in a vector
	size  int // of an element
	// extension names the further instructions that the routines need, if any.
	extension string

	table     strings.Builder // assignments to the fields of simd.Routines
	constants map[string]Mem
	labels    int
}

func newTarget(bytes, size int) *target {
	return &target{bytes: bytes, size: size, constants: map[string]Mem{}}
}

func (t *target) avx512() bool    { return t.bytes == 64 }
func (t *target) neon() bool      { return t.bytes == 16 }
func (t *target) single() bool    { return t.size == 4 }
func (t *target) width() int      { return t.bytes / t.size }
func (t *target) line() int       { return panelVectors * t.bytes }
func (t *target) element() string { return fmt.Sprintf("float%d", 8*t.size) }

func (t *target) suffix() string {
	return fmt.Sprintf("%s%sF%d", map[int]string{16: "NEON", 32: "AVX2", 64: "AVX512"}[t.bytes], t.extension, 8*t.size)
}

// installer returns the Go function that puts the target's routines into a simd.Routines.
func (t *target) installer() string {
	return fmt.Sprintf("\nfunc use%s(r *Routines[%s]) {\n%s}\n", t.suffix(), t.element(), t.table.String())
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// routine starts the function behind a field of simd.Routines. T in the signature is the element type.
func (t *target) routine(field, signature string) {
	name := strings.NewReplacer(".", "", "[graph.", "", "]", "").Replace(field) + t.suffix()
	name = strings.ToLower(name[:1]) + name[1:]
	TEXT(name, NOSPLIT, regexp.MustCompile(`\bT\b`).ReplaceAllString(signature, t.element()))
	Pragma("noescape")
	fmt.Fprintf(&t.table, "r.%s = %s\n", field, name)
	t.labels = 0
}

func (t *target) leave() {
	VZEROUPPER()
	RET()
}

func (t *target) label(name string) string {
	t.labels++
	return fmt.Sprint(name, t.labels)
}

// argument loads a pointer or integer parameter.
func argument(name string) reg.Register { return Load(Param(name), GP64()) }

// pointer loads a pointer parameter as a memory operand.
func pointer(name string) Mem { return Mem{Base: argument(name)} }

// home returns the place of a parameter on the stack, for when registers are short.
func home(name string) Mem {
	basic, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// while emits: for counter >= step { body(); counter -= step }.
func (t *target) while(counter Op, step int, body func()) {
	top, end := t.label("loop"), t.label("done")
	CMPQ(counter, U32(step))
	JL(LabelRef(end))
	Label(top)
	body()
	SUBQ(U32(step), counter)
	CMPQ(counter, U32(step))
	JGE(LabelRef(top))
	Label(end)
}

// upTo emits: for ; index < end; index += step { body() }.
func (t *target) upTo(index reg.Register, end Op, step int, body func()) {
	top, done := t.label("loop"), t.label("done")
	CMPQ(index, end)
	JGE(LabelRef(done))
	Label(top)
	body()
	ADDQ(U32(step), index)
	CMPQ(index, end)
	JL(LabelRef(top))
	Label(done)
}

// overElements loops over the parameter n, so many vectors at a time. at(p, v) is vector v of this
// turn in the array p.
func (t *target) overElements(vectors int, body func(i reg.Register, at func(Mem, int) Mem)) {
	i := zero()
	t.upTo(i, argument("n"), vectors*t.width(), func() {
		body(i, func(p Mem, v int) Mem { return t.index(p, i).Offset(v * t.bytes) })
	})
}

// byVectors emits body once for each value of the parameter `vectors`, and returns after it.
func (t *target) byVectors(body func(vectors int)) {
	for vectors := panelVectors; vectors > 1; vectors-- {
		next := t.label("narrower")
		CMPQ(home("vectors"), U8(vectors))
		JNE(LabelRef(next))
		body(vectors)
		t.leave()
		Label(next)
	}
	body(1)
	t.leave()
}

func zero() reg.Register {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

func (t *target) index(p Mem, i reg.Register) Mem { return p.Idx(i, uint8(t.size)) }

func (t *target) vector() reg.VecVirtual {
	return choose(t.avx512(), ZMM, choose(t.neon(), XMM, YMM))()
}

// op emits the instruction for the element type into a new register.
func (t *target) op(single, double func(...Op), operands ...Op) reg.VecVirtual {
	result := t.vector()
	choose(t.single(), single, double)(append(operands, result)...)
	return result
}

// In these, only b may be in memory. max and min give NaN if b is.
func (t *target) load(from Op) reg.VecVirtual { return t.op(VMOVUPS, VMOVUPD, from) }
func (t *target) broadcast(from Op) reg.VecVirtual {
	return t.op(VBROADCASTSS, choose(t.neon(), VMOVDDUP, VBROADCASTSD), from)
}
func (t *target) add(a, b Op) reg.VecVirtual { return t.op(VADDPS, VADDPD, b, a) }
func (t *target) sub(a, b Op) reg.VecVirtual { return t.op(VSUBPS, VSUBPD, b, a) }
func (t *target) mul(a, b Op) reg.VecVirtual { return t.op(VMULPS, VMULPD, b, a) }
func (t *target) div(a, b Op) reg.VecVirtual { return t.op(VDIVPS, VDIVPD, b, a) }
func (t *target) max(a, b Op) reg.VecVirtual { return t.op(VMAXPS, VMAXPD, b, a) }
func (t *target) min(a, b Op) reg.VecVirtual { return t.op(VMINPS, VMINPD, b, a) }
func (t *target) and(a, b Op) reg.VecVirtual { return t.op(VANDPS, VANDPD, b, a) }

func (t *target) store(value, to Op) { choose(t.single(), VMOVUPS, VMOVUPD)(value, to) }

// addProduct is sum += a·b, and subProduct is sum −= a·b.
func (t *target) addProduct(a, b, sum Op) { choose(t.single(), VFMADD231PS, VFMADD231PD)(b, a, sum) }
func (t *target) subProduct(a, b, sum Op) { choose(t.single(), VFNMADD231PS, VFNMADD231PD)(b, a, sum) }

// horner returns p·x + c. It may overwrite p.
func (t *target) horner(p reg.VecVirtual, x, c Op) reg.VecVirtual {
	if t.neon() { // It can only overwrite the addend.
		sum := t.load(c)
		t.addProduct(p, x, sum)
		return sum
	}
	choose(t.single(), VFMADD213PS, VFMADD213PD)(c, x, p)
	return p
}

// absoluteDifference returns |a − b|.
func (t *target) absoluteDifference(a, b Op) reg.VecVirtual {
	if t.neon() {
		return t.native(t.floats("FABD"), b, a)
	}
	return t.and(t.sub(a, b), t.magnitudeBits())
}

// floor rounds toward −∞.
func (t *target) floor(x Op) reg.VecVirtual {
	if t.neon() {
		return t.native(t.floats("FRINTM"), x)
	}
	whole := t.vector()
	choose(t.single(), VROUNDPS, VROUNDPD)(U8(roundDown), x, whole)
	return whole
}

// addTo is sum += value.
func (t *target) addTo(value, sum Op) { choose(t.single(), VADDPS, VADDPD)(value, sum, sum) }

// raise is best = max(best, value), ignoring a NaN value.
func (t *target) raise(value, best Op) {
	if t.neon() {
		accumulate(t.floats("FMAXNM"), value, best, best)
	} else {
		choose(t.single(), VMAXPS, VMAXPD)(best, value, best)
	}
}

func (t *target) compare(predicate int, a, b Op) reg.Register {
	if t.neon() {
		return t.compareNEON(predicate, a, b)
	}
	var mask reg.Register = t.vector()
	if t.avx512() {
		mask = K()
	}
	choose(t.single(), VCMPPS, VCMPPD)(U8(predicate), b, a, mask)
	return mask
}

// maskBits returns the result of a comparison as a number, with a bit for each lane.
func (t *target) maskBits(mask reg.Register) reg.Register {
	bits := GP64()
	switch {
	case t.avx512():
		KMOVW(mask, bits.As32())
	case t.neon():
		own := t.and(mask, t.data("laneBits", func(i int) uint64 { return 1 << i }))
		VMOVD(t.across(own, func(a, b Op) reg.VecVirtual { return t.op(VORPS, VORPD, a, b) }), bits.As32())
	default:
		choose(t.single(), VMOVMSKPS, VMOVMSKPD)(mask, bits.As32())
	}
	return bits
}

// assignWhere copies the lanes of value that the mask selects.
func (t *target) assignWhere(mask, value, to Op) {
	switch {
	case t.avx512():
		choose(t.single(), VBLENDMPS, VBLENDMPD)(value, to, mask, to)
	case t.neon():
		if IsMem(value) {
			value = t.load(value)
		}
		accumulate("BIT", mask, value, to)
	default:
		choose(t.single(), VBLENDVPS, VBLENDVPD)(mask, value, to, to)
	}
}

// across leaves, in every lane, the combination of all lanes of x.
func (t *target) across(x reg.VecVirtual, combine func(a, b Op) reg.VecVirtual) reg.VecVirtual {
	if t.neon() {
		x = combine(x, t.native("EXT8", x, x))
		if t.single() {
			x = combine(x, t.native("REV64", x))
		}
		return x
	}
	swapped := func(shuffle func(y Op)) {
		y := t.vector()
		shuffle(y)
		x = combine(x, y)
	}
	if t.avx512() {
		swapped(func(y Op) { VSHUFF64X2(U8(0x4e), x, x, y) })
		swapped(func(y Op) { VSHUFF64X2(U8(0xb1), x, x, y) })
	} else {
		swapped(func(y Op) { VPERM2F128(U8(1), x, x, y) })
	}
	swapped(func(y Op) { VPERMILPS(U8(0x4e), x, y) })
	if t.single() {
		swapped(func(y Op) { VPERMILPS(U8(0xb1), x, y) })
	}
	return x
}

// doubles returns the same instruction set with float64 elements.
func (t *target) doubles() *target { return &target{bytes: t.bytes, size: 8} }

// widened converts x to float64: two vectors for float32.
func (t *target) widened(x reg.VecVirtual) []reg.VecVirtual {
	if !t.single() {
		return []reg.VecVirtual{x}
	}
	if t.neon() {
		return []reg.VecVirtual{t.native("FCVTL", x), t.native("FCVTL2", x)}
	}
	low, high := t.vector(), t.vector()
	if t.avx512() {
		VEXTRACTF64X4(U8(1), x, high.AsY())
		VCVTPS2PD(x.AsY(), low)
		VCVTPS2PD(high.AsY(), high)
	} else {
		VEXTRACTF128(U8(1), x, high.AsX())
		VCVTPS2PD(x.AsX(), low)
		VCVTPS2PD(high.AsX(), high)
	}
	return []reg.VecVirtual{low, high}
}

// data returns a read-only vector in memory, with lane(i) as the bits of lane i. A name has one vector.
func (t *target) data(name string, lane func(i int) uint64) Mem {
	if known, ok := t.constants[name]; ok {
		return known
	}
	table := GLOBL(name+t.suffix(), RODATA|NOPTR)
	for i := 0; i < t.width(); i += 8 / t.size {
		bits := lane(i)
		if t.single() {
			bits |= lane(i+1) << 32
		}
		DATA(i*t.size, U64(bits))
	}
	t.constants[name] = table
	return table
}

func (t *target) bitsOf(value float64) uint64 {
	return choose(t.single(), uint64(math.Float32bits(float32(value))), math.Float64bits(value))
}

// pattern returns a vector in memory with the same bits in each lane.
func (t *target) pattern(bits uint64) Mem {
	return t.data(fmt.Sprintf("bits%x", bits), func(int) uint64 { return bits })
}

func (t *target) constant(value float64) Mem { return t.pattern(t.bitsOf(value)) }

// magnitudeBits masks out the sign.
func (t *target) magnitudeBits() Mem { return t.pattern(1<<(8*t.size-1) - 1) }

// hoisted keeps a constant in a register where there are enough of them. Call it outside the loop.
func (t *target) hoisted(value float64) Op {
	if t.avx512() {
		return t.load(t.constant(value))
	}
	return t.constant(value)
}
