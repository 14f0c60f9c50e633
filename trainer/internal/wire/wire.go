// Package wire turns the messages between the processes of one job into bytes, and back. It keeps every bit of a
// number, NaN included. Both ends must run the same version of gputrain.
package wire

import (
	"bytes"
	"encoding/gob"
	"fmt"
)

// Encode returns the bytes of a message.
func Encode(message any) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(message)
	return encoded.Bytes(), err
}

// Decode returns the message of some bytes.
func Decode[T any](encoded []byte) (message T, _ error) {
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&message); err != nil {
		return message, fmt.Errorf("a message from another process cannot be read, so check that all run one version of gputrain: %w", err)
	}
	return message, nil
}
