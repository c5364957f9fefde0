package realkafka

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gofrs/flock"
)

// FreeAddr returns a loopback HOST:PORT that stays free for the test, even while
// its server is down. The port lies below those that the kernel hands out, and is
// held by the same lock files as those of testenv/with-real-services.
func FreeAddr(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	locks := filepath.Join(cache, "edge", "ports")
	if err == nil {
		err = os.MkdirAll(locks, 0o700)
	}
	if err != nil {
		t.Fatalf("realkafka: reserve a port: %v", err)
	}
	for range 1000 {
		port := strconv.Itoa(20000 + rand.IntN(2000))
		lock, addr := flock.New(filepath.Join(locks, port)), "127.0.0.1:"+port
		if held, _ := lock.TryLock(); held && bindable(addr) {
			t.Cleanup(func() { _ = lock.Close() })
			return addr
		}
		_ = lock.Close()
	}
	t.Fatal("realkafka: no port from 20000 to 21999 is free")
	return ""
}

func bindable(addr string) bool {
	listener, err := net.Listen("tcp", addr)
	return err == nil && listener.Close() == nil
}
