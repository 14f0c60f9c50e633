package capi

import (
	"bytes"
	"context"

	"gputrain/capi/internal/call"
	"gputrain/model"
)

// modelRequest names a model that an earlier call has kept.
type modelRequest struct{ Model call.Handle }

func (r modelRequest) find(c *call.Call) (*model.Model, error) {
	return call.Find[*model.Model](c.Handles, r.Model)
}

// readModel makes a model from the bytes of a model file.
func readModel(_ context.Context, c *call.Call, request struct{ File call.Array }) (call.Handle, error) {
	file, err := call.Borrow[uint8](c, request.File)
	if err != nil {
		return 0, err
	}
	m, err := model.Read(bytes.NewReader(file))
	if err != nil {
		return 0, err
	}
	return c.Keep(m), nil
}

// writeModel returns the bytes of a model's file.
func writeModel(_ context.Context, c *call.Call, request modelRequest) (call.Array, error) {
	m, err := request.find(c)
	if err != nil {
		return call.Array{}, err
	}
	var file bytes.Buffer
	if err := m.Write(&file); err != nil {
		return call.Array{}, err
	}
	return call.Return(c, file.Bytes()), nil
}
