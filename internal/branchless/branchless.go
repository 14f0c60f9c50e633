// Package branchless turns a test into a number, for loops in which its outcome is too random for the
// processor to predict.
package branchless

// Count returns 1 if the condition holds, and otherwise 0. It compiles to no jump.
func Count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
