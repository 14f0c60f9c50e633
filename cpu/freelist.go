package cpu

import "sync"

// freeList lends out scratch space. Unlike a sync.Pool, it makes no more than are in use at once, and the
// collector takes none away: each may hold megabytes, which would be fresh pages again.
type freeList[V any] struct {
	create func() V

	mutex sync.Mutex
	free  []V
}

func (l *freeList[V]) get() V {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.free) == 0 {
		return l.create()
	}
	last := l.free[len(l.free)-1]
	l.free = l.free[:len(l.free)-1]
	return last
}

func (l *freeList[V]) put(v V) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.free = append(l.free, v)
}
