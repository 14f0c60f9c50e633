package harness

import (
	"fmt"
	"maps"
	"slices"

	"gputrain/internal/svmflags"
)

// FlagsOf spells a problem as flags of `gputrain train`.
func FlagsOf(p svmflags.Problem) []string {
	o := p.Options()
	var flags []string
	add := func(applies bool, name string, value any) {
		if applies {
			flags = append(flags, fmt.Sprintf("--%s=%v", name, value))
		}
	}
	add(true, "scale", o.Scale)
	add(true, "task", o.Task)
	add(true, "kernel", o.Kernel)
	add(true, "tol", o.Tolerance)
	add(o.Gamma != 0, "gamma", o.Gamma)
	add(o.Coef0 != nil, "coef0", p.Kernel.Coef0)
	add(o.Degree != nil, "degree", p.Kernel.Degree)
	add(o.Cost != 0, "cost", o.Cost)
	add(o.Nu != 0, "nu", o.Nu)
	add(o.Epsilon != nil, "epsilon", p.Epsilon)
	for _, label := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		add(true, "class-weight="+label, o.ClassWeights[label])
	}
	return flags
}
