//go:build gpu

package cuda

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// CacheVariable names the environment variable that moves the folder of compiled kernels.
const CacheVariable = "GPUTRAIN_KERNEL_CACHE"

// cacheEntry is the file of one compiled module: a checksum and then the image. A file is replaced
// whole, so processes can share the folder. The cache only saves time: an entry that is damaged, or
// cannot be read or written, is a miss.
type cacheEntry struct {
	path string // empty if there is no folder to use
	key  [sha256.Size]byte
}

// newCacheEntry finds the entry for everything that decides an image.
func newCacheEntry(inputs ...string) cacheEntry {
	entry := cacheEntry{key: sha256.Sum256(fmt.Appendf(nil, "%q", inputs))}
	folder := os.Getenv(CacheVariable)
	if folder == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return entry
		}
		folder = filepath.Join(base, "gputrain", "kernels")
	}
	entry.path = filepath.Join(folder, fmt.Sprintf("%x", entry.key[:16]))
	return entry
}

func (e cacheEntry) checksum(image []byte) []byte {
	sum := sha256.Sum256(append(e.key[:], image...))
	return sum[:]
}

// read returns the image, or nil.
func (e cacheEntry) read() []byte {
	content, err := os.ReadFile(e.path)
	if err != nil || len(content) <= sha256.Size || !bytes.Equal(content[:sha256.Size], e.checksum(content[sha256.Size:])) {
		return nil
	}
	return content[sha256.Size:]
}

func (e cacheEntry) write(image []byte) {
	if e.path != "" && os.MkdirAll(filepath.Dir(e.path), 0o700) == nil {
		_ = renameio.WriteFile(e.path, append(e.checksum(image), image...), 0o600)
	}
}
