package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Prune deletes all but the newest [Options.Keep] snapshots of the changelog that
// w last saved and those of the cuts that stay, and the chunks that only they need.
// Snapshots of other changelogs and of later terms are left alone. Before any
// Save it does nothing. While a cut keeps bytes that have been erased since, it
// waits a little for the other parts of the cut that w has just added to.
func (w *Writer) Prune(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		return nil
	}
	err := errors.Join(w.pruneCuts(ctx), w.prune(ctx))
	if err == nil && w.sparedErased && w.awaitJoin(ctx) {
		err = errors.Join(w.pruneCuts(ctx), w.prune(ctx))
	}
	w.openPart = ""
	if err != nil {
		return fmt.Errorf("prune snapshots: %w", err)
	}
	return nil
}

// prune is safe beside other writers because:
//   - a snapshot with enough sound ones ahead of it stays so, whoever looks;
//   - only w adds to its own folder, and it isn't saving now;
//   - an earlier term's chunks go only when the full number of kept snapshots
//     are of later terms, so whatever its writer may yet finish wouldn't be kept;
//   - a later writer builds on shared chunks only after its claim, and on a
//     manifest that it lists after that. So either w sees the claim, and leaves
//     all shared chunks to that writer, or that manifest is one that w keeps.
func (w *Writer) prune(ctx context.Context) error {
	s, own, changelogID := w.series, w.last.termTag(), w.last.ChangelogID
	all, err := s.read(ctx, changelogTag(changelogID))
	if err != nil {
		return err
	}
	pinned, err := s.pinned(ctx)
	if err != nil {
		return err
	}
	sound, oldestTerm, succeeded := 0, own, false
	w.sparedErased = false
	needed, err := s.removeManifests(ctx, all, func(l listed) (keep bool) {
		newer := errors.Is(l.unusable, ErrNewerFormat)
		if sound >= s.repo.keep && l.term <= own && !newer {
			w.sparedErased = w.sparedErased || pinned[l.name] && l.Scrubs != w.last.Scrubs
			return pinned[l.name]
		}
		oldestTerm, succeeded = min(oldestTerm, l.term), succeeded || newer
		if l.unusable == nil {
			sound++
		}
		return true
	})
	if err != nil {
		return err
	}
	w.addUnfinished(needed)

	for version := 1; version <= formatVersion; version++ {
		folder := chunkFolder(version, changelogID)
		stored, err := s.keys(ctx, folder)
		if err != nil {
			return err
		}
		var doomed []string
		for key := range stored {
			term, _, _ := strings.Cut(strings.TrimPrefix(key, folder), "/")
			succeeded = succeeded || version > 1 && term > own
			if !needed[strings.TrimSuffix(key, damageMark)] && (term == own || sound >= s.repo.keep && term < oldestTerm) {
				doomed = append(doomed, key)
			}
		}
		if version > 1 && succeeded {
			break
		}
		if err := s.repo.remove(ctx, s.prefix, doomed); err != nil {
			return err
		}
	}
	return nil
}

// addUnfinished adds what the writer's next save builds on, which no manifest names if the last one failed.
func (w *Writer) addUnfinished(keys map[string]bool) {
	if w.last.version() == 1 {
		for _, hash := range w.last.Chunks {
			keys[w.last.chunkPrefix()+hash] = true
		}
	}
	keys[chunkFolder(2, w.last.ChangelogID)+w.last.termTag()+"/"+claimName] = true
	if w.copied != nil {
		w.copied.addKeys(keys)
	}
}

func (l *layout) addKeys(keys map[string]bool) {
	for _, c := range l.chunks {
		keys[l.key(c)] = true
	}
}

// removeManifests deletes those that keep turns down, and returns the keys of the others' chunks.
func (s *Series) removeManifests(ctx context.Context, all []listed, keep func(listed) bool) (needed map[string]bool, err error) {
	var doomed []string
	needed = map[string]bool{}
	for _, l := range all {
		if !keep(l) {
			doomed = append(doomed, l.name)
		} else if layout, err := l.layout(); err == nil {
			layout.addKeys(needed)
		}
	}
	return needed, s.repo.remove(ctx, s.prefix+manifestsFolder, doomed)
}

// keys returns those of the objects in one of the series' folders, less the series' prefix.
func (s *Series) keys(ctx context.Context, folder string) (map[string]bool, error) {
	names, err := s.repo.bucket.list(ctx, s.prefix+folder)
	keys := make(map[string]bool, len(names))
	for _, name := range names {
		keys[folder+name] = true
	}
	return keys, err
}

// sweep deletes the snapshots of a changelog that has no writer any more, but for those named in keep.
func (s *Series) sweep(ctx context.Context, changelogID string, keep map[string]bool) error {
	all, err := s.read(ctx, changelogTag(changelogID))
	if err != nil {
		return err
	}
	needed, err := s.removeManifests(ctx, all, func(l listed) bool { return keep[l.name] })
	for version := 1; version <= formatVersion && err == nil; version++ {
		var stored map[string]bool
		if stored, err = s.keys(ctx, chunkFolder(version, changelogID)); err == nil {
			maps.DeleteFunc(stored, func(key string, _ bool) bool { return needed[key] })
			err = s.repo.remove(ctx, s.prefix, slices.Collect(maps.Keys(stored)))
		}
	}
	return err
}
