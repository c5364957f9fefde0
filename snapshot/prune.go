package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Prune deletes all but the newest [Options.Keep] snapshots of the changelog
// that w last saved and those of the cuts that stay, and the chunks that only they need. Snapshots of other
// changelogs and of later terms are left alone. Before any Save it does nothing.
func (w *Writer) Prune(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		return nil
	}
	if err := errors.Join(w.pruneCuts(ctx), w.prune(ctx)); err != nil {
		return fmt.Errorf("prune snapshots: %w", err)
	}
	return nil
}

// prune is safe beside other writers because:
//   - a snapshot with enough sound ones ahead of it stays so, whoever looks;
//   - only w adds to its own folder, and it isn't saving now;
//   - an earlier term's folder goes only when the full number of kept snapshots
//     are of later terms, so whatever its writer may yet finish wouldn't be kept.
func (w *Writer) prune(ctx context.Context) error {
	s, own, changelog := w.series, w.last.termTag(), changelogTag(w.last.ChangelogID)
	all, err := s.read(ctx, changelog)
	if err != nil {
		return err
	}
	pinned, err := s.pinned(ctx)
	if err != nil {
		return err
	}
	var doomed []string
	pinnedChunks := map[string]bool{}
	needed, sound, oldestTerm := setOf(w.last.Chunks), 0, own
	for _, l := range all {
		if pinned[l.name] {
			l.addChunksTo(pinnedChunks)
		}
		if sound >= s.repo.keep && l.term <= own && !errors.Is(l.unusable, ErrNewerFormat) {
			if !pinned[l.name] {
				doomed = append(doomed, l.name)
			}
			continue
		}
		oldestTerm = min(oldestTerm, l.term)
		if l.unusable == nil {
			sound++
		}
		if l.term == own {
			for _, hash := range l.Chunks {
				needed[hash] = true
			}
		}
	}
	if err := s.repo.remove(ctx, s.prefix+manifestsFolder, doomed); err != nil {
		return err
	}

	prefix := s.prefix + chunksFolder + changelog + "/"
	keys, err := s.repo.bucket.list(ctx, prefix)
	if err != nil {
		return err
	}
	return s.repo.remove(ctx, prefix, slices.DeleteFunc(keys, func(key string) (keep bool) {
		term, hash, _ := strings.Cut(key, "/")
		if pinnedChunks[key] {
			return true
		}
		if term == own {
			return needed[hash]
		}
		return sound < s.repo.keep || term >= oldestTerm
	}))
}

func (l listed) addChunksTo(keys map[string]bool) {
	for _, hash := range l.Chunks {
		keys[l.term+"/"+hash] = true
	}
}

// sweep deletes the snapshots of a changelog that has no writer any more, but for those named in keep.
func (s *Series) sweep(ctx context.Context, changelogID string, keep map[string]bool) error {
	all, err := s.read(ctx, changelogTag(changelogID))
	if err != nil {
		return err
	}
	var doomed []string
	needed := map[string]bool{}
	for _, l := range all {
		if keep[l.name] {
			l.addChunksTo(needed)
		} else {
			doomed = append(doomed, l.name)
		}
	}
	if err := s.repo.remove(ctx, s.prefix+manifestsFolder, doomed); err != nil {
		return err
	}
	prefix := s.prefix + chunksFolder + changelogTag(changelogID) + "/"
	keys, err := s.repo.bucket.list(ctx, prefix)
	if err != nil {
		return err
	}
	return s.repo.remove(ctx, prefix, slices.DeleteFunc(keys, func(key string) bool { return needed[key] }))
}
