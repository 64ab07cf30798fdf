package sqlsink

import (
	"errors"
	"time"
)

// zoneSetting spells a zone for SET TIME ZONE, in which PostgreSQL reads a wall clock for a
// timestamptz column. Nil is UTC.
func zoneSetting(zone *time.Location) (string, error) {
	if zone == nil {
		return "'UTC'", nil
	}
	at := time.Unix(0, 0).In(zone)
	if start, end := at.ZoneBounds(); start.IsZero() && end.IsZero() {
		// As a name, PostgreSQL would take +08:00 to be west of Greenwich.
		return "INTERVAL '" + at.Format("-07:00") + "' HOUR TO MINUTE", nil
	}
	if zone == time.Local {
		return "", errors.New("--output sql must tell PostgreSQL the time zone, so give it by name, such as Asia/Shanghai, rather than as Local")
	}
	return "'" + zone.String() + "'", nil
}
