//go:build !gpu

package gpu

import "context"

// Built reports whether this build has the CUDA backend, which takes the build tag gpu.
const Built = false

func devices() ([]Info, error) { return nil, ErrNotBuilt }

func open(context.Context, int, Options) (Device, error) { return nil, ErrNotBuilt }
