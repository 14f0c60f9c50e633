package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"gputrain/internal/atomicfile"
	"gputrain/internal/memory"
	"gputrain/model/libsvm"
)

// A file is the magic line, the version as 4 bytes, the length of the header as 8, the header in
// JSON, the matrices that it describes, and a checksum of all that. docs/models.md has the details.
const (
	magic       = "gputrain model\n"
	fileVersion = 2 // version 1 is read too: it has the same layout, and fewer keys
	prefixBytes = len(magic) + 4 + 8
)

type header struct {
	Model   *Model  `json:"model"`
	Weights *layout `json:"weights"`
	Vectors *layout `json:"vectors,omitempty"`
}

// ErrNotModel reports a file that is no model at all, as opposed to a damaged one.
var ErrNotModel = errors.New("not a gputrain or LIBSVM model")

// Save writes the model to a file, all at once or not at all. It refuses what CheckPath refuses.
func (m *Model) Save(path string) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	return atomicfile.Write(path, m.Write)
}

// CheckPath reports why a model cannot be saved at path: the place cannot be written to, or holds a
// file that is not a model.
func CheckPath(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if !startsModel(bufio.NewReader(file)) {
			return fmt.Errorf("refusing to overwrite %s, which is %w", path, ErrNotModel)
		}
	}
	return atomicfile.Check(path)
}

func startsModel(r *bufio.Reader) bool {
	start, _ := r.Peek(len(magic)) // A file that is shorter, or cannot be read, starts neither way.
	return string(start) == magic || bytes.HasPrefix(start, []byte(libsvm.Magic))
}

// Write writes the model in the form that Read reads.
func (m *Model) Write(w io.Writer) error {
	if err := m.Validate(); err != nil {
		return err
	}
	h := header{Model: m, Weights: layoutOf(m.Weights), Vectors: layoutOf(m.Vectors)}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	checksum := crc32.NewIEEE()
	body := bufio.NewWriterSize(io.MultiWriter(w, checksum), 1<<16)
	prefix := littleEndian.AppendUint64(littleEndian.AppendUint32([]byte(magic), fileVersion), uint64(len(text)))
	if _, err := body.Write(append(prefix, text...)); err != nil {
		return err
	}
	h.Weights.write(body, m.Weights)
	h.Vectors.write(body, m.Vectors)
	if err := body.Flush(); err != nil {
		return err
	}
	_, err = w.Write(littleEndian.AppendUint32(nil, checksum.Sum32()))
	return err
}

// Load reads a model file, ours or LIBSVM's.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Read reads a model, ours or LIBSVM's. It takes memory in proportion to the input.
func Read(r io.Reader) (*Model, error) {
	buffered := bufio.NewReader(r)
	if !startsModel(buffered) {
		return nil, ErrNotModel
	}
	var content bytes.Buffer
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			if err := memory.Check(2 * info.Size()); err != nil { // the bytes, and the model
				return nil, err
			}
			content.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	if _, err := content.ReadFrom(buffered); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(content.Bytes(), []byte(magic)) {
		return parseLIBSVM(content.Bytes())
	}
	return parse(content.Bytes())
}

func parse(content []byte) (*Model, error) {
	end := len(content) - crc32.Size
	if end < prefixBytes || crc32.ChecksumIEEE(content[:end]) != littleEndian.Uint32(content[end:]) {
		return nil, errors.New("the model is cut short or altered: its checksum does not match")
	}
	if version := littleEndian.Uint32(content[len(magic):]); version < 1 || version > fileVersion {
		return nil, fmt.Errorf("the model has format version %d, which needs a newer gputrain", version)
	}
	m, err := parseBody(int(littleEndian.Uint64(content[len(magic)+4:])), content[prefixBytes:end])
	if err != nil {
		return nil, fmt.Errorf("the model is malformed, or needs a newer gputrain: %w", err)
	}
	return m, nil
}

func parseBody(headerBytes int, body remainder) (*Model, error) {
	text, err := body.cut(headerBytes, 1)
	if err != nil {
		return nil, err
	}
	// A field that this version does not know may change the predictions.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var h header
	if err := decoder.Decode(&h); err != nil {
		return nil, err
	}
	m := h.Model
	if m == nil {
		return nil, errors.New("its header is empty")
	}
	if m.Weights, err = h.Weights.read(&body); err != nil {
		return nil, err
	}
	if m.Vectors, err = h.Vectors.read(&body); err != nil {
		return nil, err
	}
	if len(body) > 0 {
		return nil, errSizes
	}
	return m, m.Validate()
}
