package client

import (
	"context"
	"net/http"
)

// Erase removes a key's rows in all windows, and their bytes from the instances'
// files, and returns how many there were. It needs an admin token.
func (s Store[V]) Erase(ctx context.Context, key string) (rows int64, err error) {
	params := s.client.params(ctx)
	params.Set("key", key)
	var answer struct{ Rows int64 }
	err = s.client.ask(ctx, request{method: http.MethodDelete, path: storePath(s.name) + "/key", params: params}, &answer)
	return answer.Rows, err
}
