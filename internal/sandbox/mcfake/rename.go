package mcfake

import (
	"fmt"
	"slices"
)

// RenameUpload gives another id to the newest upload into a partition, such as "ds=a", so that a
// checkpoint from another sandbox finds it.
func (s *Server) RenameUpload(partition, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var newest *upload
	for _, u := range s.uploads {
		values, err := u.table.parseSpec(partition, s.limits)
		if err == nil && slices.Equal(values, u.values) && (newest == nil || u.created.After(newest.created)) {
			newest = u
		}
	}
	if newest == nil {
		return fmt.Errorf("partition %s has no upload", partition)
	}
	delete(s.uploads, newest.id)
	newest.id, s.uploads[id] = id, newest
	return nil
}
