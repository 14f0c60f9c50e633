//go:build !gpu

package gpu

func devices() ([]Info, error) { return nil, ErrNotBuilt }

func open(int, Options) (Device, error) { return nil, ErrNotBuilt }
