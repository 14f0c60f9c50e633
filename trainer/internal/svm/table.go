package svm

import (
	"context"
	"errors"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/family"
)

const (
	// From tableCost multiply-adds, and over tableReuse paths, a similarity is cheaper to look up. A lookup mostly
	// misses the processor's caches, and the table is made in float64.
	tableCost  = 6000
	tableReuse = 4
	// tableBytes is the memory that one similarity takes, in the table and on the device.
	tableBytes = 20
	// tableSpread bounds γ‖x‖², so that distances from uncentred float64 products keep ten digits.
	tableSpread = 1e6
	// tableRange bounds ‖x‖², so that the products stay within float32.
	tableRange = 1e30
)

// tablePays reports whether a table of similarities would save time, and fit in its memory.
func tablePays(space *backend.Space, use family.Use) bool {
	n := int64(space.Rows.Rows())
	kind := space.Kernel.Kind
	dear := kind.UsesGamma() && backend.Tabulates(kind) && space.EntryCost() >= tableCost
	return dear && use.Paths >= tableReuse && n*n*tableBytes <= use.TableBytes
}

// tabulate returns a table of the similarities between the rows of a space, computed once for every γ, C,
// class pair and fold that a fitter will serve. It returns the space itself where a table would lose digits.
func tabulate(ctx context.Context, pool *parallel.Pool, device backend.Device, space *backend.Space) (*backend.Space, error) {
	rows, kernel, linear := space.Rows, space.Kernel, kernels.Kernel{Kind: kernels.Linear}
	products, err := backend.NewSpace(ctx, pool, rows, linear)
	if err != nil {
		return nil, err
	}
	if longest := products.MaxSquaredNorm; longest > tableRange || kernel.Kind.Radial() && kernel.Gamma*longest >= tableSpread {
		return space, nil
	}
	gram, err := device.Open(ctx, products, 1)
	if err != nil {
		return nil, err
	}
	n := rows.Rows()
	table := hugepage.Make[float64](n * n)
	identity, err := model.UnitRows(n, buffer.Sequence(n))
	if err == nil {
		err = gram.Expand(ctx, backend.Arithmetic{Kernel: linear, Precision: backend.Double}, rows, identity, table)
	}
	if err = errors.Join(err, gram.Close()); err != nil {
		return nil, err
	}
	return backend.NewTableSpace(ctx, pool, n, table, kernel)
}
