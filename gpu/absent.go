package gpu

import (
	"context"

	"gputrain/backend"
)

func devices() ([]Info, error) { return nil, ErrNotBuilt }

func open(context.Context, int) (backend.Device, error) { return nil, ErrNotBuilt }
