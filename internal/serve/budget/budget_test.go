package budget

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsWaitOrGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(100, time.Second)
		take := func(bytes int) (*Share, error) {
			s := p.Share(func() { t.Error("a request was cut off, whose client keeps up") })
			return s, s.Take(t.Context(), bytes)
		}
		first, _ := take(60)
		if _, err := take(500); err != nil {
			t.Errorf("one that is larger than the pool: %v", err)
		}
		if _, err := take(60); !errors.Is(err, ErrFull) {
			t.Errorf("a second one that doesn't fit: %v", err)
		}
		if _, err := take(40); err != nil {
			t.Errorf("one that fits: %v", err)
		}
		time.AfterFunc(time.Second/2, first.Close)
		if _, err := take(60); err != nil {
			t.Errorf("one for which room is made: %v", err)
		}
	})
}

func TestAStalledClientIsCutOffOnlyWhenMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, cut := New(100, time.Minute), make(chan *Share, 100)
		for range 2 {
			var s *Share
			s = p.Share(func() { cut <- s })
			_ = s.Take(t.Context(), 100)
			s.AwaitClient(time.Now())
		}
		time.Sleep(time.Hour)
		if len(cut) > 0 {
			t.Fatal("cut off while nobody waited")
		}
		go func() { (<-cut).Close() }()
		began := time.Now()
		if err := p.Share(nil).Take(t.Context(), 100); err != nil || time.Since(began) > Stall {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestASmallRequestGetsPastAFullPool(t *testing.T) {
	p := New(6400, 0)
	for _, bytes := range []int{6400, 6400, 100, 100} {
		if !p.Share(nil).TryTake(bytes) {
			t.Errorf("%d bytes are refused", bytes)
		}
	}
	if p.Share(nil).TryTake(101) {
		t.Error("a larger one is let in")
	}
}

func TestRequestsThatGrowAllFinishWithinTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, largest = 1000, 20 * 100
		p := New(size, time.Hour)
		var mu sync.Mutex
		var requests sync.WaitGroup
		total := 0
		count := func(bytes int) {
			mu.Lock()
			defer mu.Unlock()
			total += bytes
			if total > size+size/8+largest {
				t.Errorf("%d bytes are held", total)
			}
		}
		for seed := range uint64(200) {
			requests.Go(func() {
				s, random, held := p.Share(nil), rand.New(rand.NewPCG(seed, 0)), 0
				for range 1 + random.IntN(20) {
					bytes := 1 + random.IntN(100)
					if err := s.Take(t.Context(), bytes); err != nil {
						t.Errorf("seed %d: %v", seed, err)
					}
					held += bytes
					count(bytes)
					time.Sleep(time.Millisecond)
				}
				count(-held)
				s.Close()
			})
		}
		requests.Wait()
		if p.used != 0 || p.beyond != nil || len(p.holders) > 0 {
			t.Errorf("%d bytes and %d holders are left", p.used, len(p.holders))
		}
	})
}
