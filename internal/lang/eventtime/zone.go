package eventtime

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // zones work on a machine that has no zone files
)

// Zone returns the zone with an IANA name such as Europe/Berlin; "" is UTC.
func Zone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "local") || name == "localtime" {
		return nil, errors.New("the local time zone can differ between instances: name one, such as Europe/Berlin")
	}
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %s: use an IANA name with its capitals, such as Europe/Berlin, America/New_York or UTC", quote(name))
	}
	return zone, nil
}

// Offset returns how far zone's clock is ahead of UTC at time t.
func Offset(t int64, zone *time.Location) int64 {
	_, offset := time.UnixMilli(t).In(zone).Zone()
	return int64(offset) * Second
}

// fromWall returns the time at which zone's clock shows wall. time.Date leaves
// open what happens in skipped and repeated hours; the package doc doesn't.
func fromWall(wall int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return wall
	}
	before := Offset(wall-Day, zone)
	if after := Offset(wall-before, zone); after != before && Offset(wall-after, zone) == after {
		return wall - after
	}
	return wall - before
}

// fromAbbreviation reads a name such as CEST only if zone uses it around that
// time, as abbreviations are not unique: CST is in Chicago, Havana and Shanghai.
func fromAbbreviation(wall int64, name string, zone *time.Location) (int64, error) {
	if !isAbbreviation(name) {
		return 0, errSpelling
	}
	for _, t := range [...]int64{fromWall(wall, zone), wall + Day, wall - Day, wall - 182*Day, wall + 182*Day} {
		if used, offset := time.UnixMilli(t).In(zone).Zone(); used == name {
			return wall - int64(offset)*Second, nil
		}
	}
	return 0, fmt.Errorf("the abbreviation %s is not one of zone %s; set time_zone to the zone that it stands for", name, zone)
}

func isAbbreviation(s string) bool {
	return len(s) >= 3 && len(s) <= 5 && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZh") == ""
}
