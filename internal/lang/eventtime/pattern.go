package eventtime

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// A pattern is a strftime pattern. It adds to timefmt the checks that the
// library leaves out: it reads 30 February as March, and unknown zones as UTC.
type pattern struct {
	format   string
	absolute bool // has an offset or epoch seconds
	named    bool // has a zone's abbreviation
	monthDay bool
	yearDay  bool
}

var directive = regexp.MustCompile(`(?s)%(:{1,3}z|.|$)`)

func newPattern(format string) (*pattern, error) {
	var letters string
	for _, d := range directive.FindAllString(format, -1) {
		letter := d[len(d)-1:]
		if len(d) == 1 || !strings.Contains("YyCGgmBbhAawuVUWedjkHlIPpMSsfZztn%c+vrFDxTXR", letter) {
			return nil, fmt.Errorf("%s is not a directive; the usual ones are %%Y %%m %%d %%H %%M %%S %%f (fraction) and %%z (offset), and they need no padding flags", quote(d))
		}
		letters += letter
	}
	has := func(set string) bool { return strings.ContainsAny(letters, set) }
	switch {
	case !has("YyGgsc+vFDx"):
		return nil, errors.New("it has no year: add %Y, and if records have none, put one before the text in the time expression")
	case has("de") && !has("mBbhc+vFDx"):
		return nil, errors.New("it has a day but no month: %m is the month, and %M the minute")
	case has("Ilr") && !has("Ppr"):
		return nil, errors.New("it has a 12-hour clock but no AM or PM: add %p, or use %H")
	case strings.Count(letters, "m") > 1:
		return nil, errors.New("it has the month twice: %m is the month, and %M the minute")
	case has("s") && has("YymdHMFT"):
		return nil, errors.New("%s is seconds since the epoch: the seconds of a minute are %S")
	}
	return &pattern{format: format, absolute: has("zs"), named: has("Z+"), monthDay: has("dec+vFDx"), yearDay: has("j")}, nil
}

func (p *pattern) parse(s string, zone *time.Location) (int64, error) {
	t, err := timefmt.ParseInLocation(s, p.format, time.UTC)
	if err != nil {
		// The library's own message repeats the input, however long it is.
		return 0, fmt.Errorf("it doesn't match time_format %q: %.80s", p.format, fmt.Sprint(errors.Unwrap(err)))
	}
	if p.overflowed(s, t) {
		return 0, errNoSuch
	}
	if p.absolute {
		return t.UnixMilli(), nil
	}
	name, offset := t.Zone()
	if !p.named {
		name = ""
	}
	return instant(t.UnixMilli()+int64(offset)*Second, name, zone)
}

// overflowed reports whether s names a day past the end of its month or year,
// given that it was read as t. A later directive overrides an earlier one, so
// reading s again in January of a leap year gives the day as it is written.
func (p *pattern) overflowed(s string, t time.Time) bool {
	if t.Day() > 3 || !p.monthDay && !p.yearDay {
		return false
	}
	written, err := timefmt.ParseInLocation(s+"|2000|01|00", p.format+"|%Y|%m|%S", time.UTC)
	if err != nil {
		return true
	}
	if written.YearDay() < 29 {
		return false
	}
	// Zero seconds keep a leap second in its day.
	read, err := timefmt.ParseInLocation(s+"|00", p.format+"|%S", time.UTC)
	if p.monthDay {
		return err != nil || read.Day() != written.Day()
	}
	return err != nil || read.YearDay() != written.YearDay()
}
