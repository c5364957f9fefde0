package expr_test

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/expr"
)

func TestADateWithoutQuotesIsRefused(t *testing.T) {
	for source, refused := range map[string]bool{
		`day >= 2025-03-01`: true, `day == 2025/03/01 and ok`: true,
		`day >= "2025-03-01"`: false, `2025 - 03 - 01`: false, `2000-10-100`: false, `2025`: false,
	} {
		if _, err := expr.Parse(source); refused != (err != nil) || refused && !strings.Contains(err.Error(), "in quotes") {
			t.Errorf("%s: got the error %v, want one: %t", source, err, refused)
		}
	}
}
