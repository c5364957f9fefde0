package sqlitestore

import "math"

// Scrub rewrites the file, so that the bytes of deleted and replaced rows are
// neither in it nor in its log. Apply waits for it, and reads don't. It needs
// room for two more copies of the file, one of them in the temporary directory.
// While an [Image] is open the old bytes stay, until that is closed.
func (s *Store) Scrub() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.writable()
	if err == nil {
		err = s.flush()
	}
	if err == nil {
		err = s.fetch(0, math.MaxInt64) // or old bytes could arrive afterwards
	}
	if err == nil {
		err = s.writer.Exec("VACUUM")
	}
	if err == nil {
		s.scrubbing = true
		err = s.trimLog()
	}
	return s.failed("scrub", err)
}

// trimLog folds a long WAL into the file, as far as open images
// allow. The next transaction then starts it anew, and cuts it back.
func (s *Store) trimLog() error {
	if s.writer == nil || !s.scrubbing && fileSize(s.path+"-wal") <= logLimit {
		return nil
	}
	s.view.Lock()
	s.readers.refresh() // or they would hold back the folding
	s.view.Unlock()
	err := s.writer.Query("PRAGMA wal_checkpoint(PASSIVE)").Run()

	s.view.Lock()
	defer s.view.Unlock()
	s.readers.refresh() // or they would hold back the new start
	if err != nil || !s.scrubbing || len(s.images) > 0 {
		return err
	}
	// Another program's reader can be in the way. The next flush then tries again.
	busy, err := s.writer.Integer("PRAGMA wal_checkpoint(TRUNCATE)")
	s.scrubbing = err != nil || busy != 0
	return err
}
