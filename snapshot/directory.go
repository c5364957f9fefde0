package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// directory is a bucket in the file system.
type directory string

func newDirectory(root string) (directory, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return "", err
	}
	return directory(root), os.MkdirAll(root, 0o750)
}

func (d directory) path(key string) string { return filepath.Join(string(d), filepath.FromSlash(key)) }

func (d directory) put(_ context.Context, key string, data []byte) error {
	target := d.path(key)
	folder := filepath.Dir(target)
	f, err := createIn(folder)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), target)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // err says what went wrong
		return err
	}
	// Makes the name durable, where the system can sync a directory.
	if f, err := os.Open(folder); err == nil {
		_, _ = f.Sync(), f.Close()
	}
	return nil
}

// createIn makes a temporary file, and its folder. It tries again if another
// writer removes the folder, as empty, in between.
func createIn(folder string) (f *os.File, err error) {
	for range 5 {
		if err = os.MkdirAll(folder, 0o750); err == nil {
			f, err = os.CreateTemp(folder, ".unfinished-*")
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return f, err
}

func (d directory) get(_ context.Context, key string, buf []byte, limit int) ([]byte, error) {
	f, err := os.Open(d.path(key))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readRest(f, buf[:0], limit)
}

func (d directory) head(_ context.Context, key string, buf []byte) error {
	f, err := os.Open(d.path(key))
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.ReadAt(buf, 0); errors.Is(err, io.EOF) {
		return errShort
	}
	return err
}

var errShort = fmt.Errorf("%w: an object is cut short", ErrDamaged)

// readRest appends what r has to buf, and returns what it got even on an error.
func readRest(r io.Reader, buf []byte, limit int) ([]byte, error) {
	b := bytes.NewBuffer(buf)
	_, err := b.ReadFrom(io.LimitReader(r, int64(limit-len(buf)+1)))
	if b.Len() > limit {
		return nil, fmt.Errorf("%w: an object is longer than %d bytes", ErrDamaged, limit)
	}
	return b.Bytes(), err
}

// copy links, which is safe because put never writes to an existing file.
func (d directory) copy(_ context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(d.path(to)), 0o750); err != nil {
		return err
	}
	return os.Link(d.path(from), d.path(to))
}

func (d directory) remove(_ context.Context, key string) error {
	if err := unlessMissing(os.Remove(d.path(key))); err != nil {
		return err
	}
	// Folders go with their last file, as on S3.
	for folder := path.Dir(key); folder != "." && os.Remove(d.path(folder)) == nil; {
		folder = path.Dir(folder)
	}
	return nil
}

func (d directory) list(_ context.Context, prefix string) (keys []string, err error) {
	err = fs.WalkDir(os.DirFS(d.path(prefix)), ".", func(key string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			keys = append(keys, key)
		}
		return unlessMissing(err)
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", d.path(prefix), err)
	}
	slices.Sort(keys)
	return keys, nil
}

func (d directory) folders(_ context.Context, prefix string) (names []string, err error) {
	entries, err := os.ReadDir(d.path(prefix))
	for _, e := range entries {
		if e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
