package layout

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// words cuts a name into lower-case words at punctuation, digits and changes of case.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

type vocabulary map[string]bool

func newVocabulary(list string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(list) {
		v[word] = true
	}
	return v
}

// is reports whether the whole name is in the vocabulary, punctuation and case aside.
func (v vocabulary) is(name string) bool { return v[strings.Join(words(name), "")] }

// ends reports whether the name, or its last word, is in the vocabulary.
func (v vocabulary) ends(name string) bool {
	all := words(name)
	return len(all) > 0 && (v[all[len(all)-1]] || v[strings.Join(all, "")])
}

var (
	timeWords = newVocabulary("yyyymmdd millis elapsed time times timestamp timestamps datetime date ts epoch unixtime utc stamp tstamp created updated changed at " +
		"zeit datum uhrzeit zeitstempel fecha hora heure horodatage tijd tid 时间 日期 日時 время дата")
	// Beside one of timeWords, these leave a name that can only be the row's own time, unlike "run time".
	timeQualifiers = newVocabulary("s sec secs seconds ms msec millis us ns min minutes h hours d days unix posix local gmt elapsed relative in since start of day")
	clockNames     = newVocabulary("time zeit uhrzeit hora heure ora aika tijd tid")
	counterNames   = newVocabulary("index idx id row rownum rownumber rowid no nr num number record recordno recordnumber recnum rec scan sample sampleno " +
		"samplenumber seq sequence line entryid unnamed0 indexlevel0 lfdnr zeile 序号")
	seriesNames = newVocabulary("id name tag tagname entity sensor device metric measurement field variable parameter param topic channel series " +
		"signal point key item station site host node location machine asset unitid mac serial moteid sensorid deviceid type")
	idNames         = newVocabulary("id sensor device station node channel tag moteid sensorid deviceid")
	identifierNames = newVocabulary("id serial serialnumber siteno stn")
	valueNames      = newVocabulary("value val values state reading varvalue measurevalue wert messwert valor valeur waarde")
	unitNames       = newVocabulary("unit units uom unitofmeasurement unitofmeasure engunits einheit")
	// asideNames are the columns of a long table that describe a reading and do not say whose it is.
	asideNames = newVocabulary("validity quality status flag flags qc comment note notes description result table questionable substituted annotated good")
	// calendarParts names the columns of a time that is spread over several, from the year down.
	calendarParts = []vocabulary{
		newVocabulary("year yr yy yyyy"), newVocabulary("month mo mon mm"), newVocabulary("day dy dd"),
		newVocabulary("hour hr hh"), newVocabulary("minute min mn mm"), newVocabulary("second sec ss"),
	}
	zoneInName = regexp.MustCompile(`\b(?:GMT|UTC) ?[+-]\d{1,2}(?::?\d\d)?\b`)
	// unitInName matches "flow (m3/h)" and "flow [m3/h]".
	unitInName = regexp.MustCompile(`^.+(?: \(([^()]{1,12})\)| ?\[([^\[\]]{1,12})\])$`)
)

// NamesTime reports whether a column's name speaks of time.
func NamesTime(name string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return timeWords[word] })
}

// namesOnlyTime reports whether a name speaks of time and of nothing else.
func namesOnlyTime(name string) bool {
	return NamesTime(name) && !strings.EqualFold(name, "at") &&
		!slices.ContainsFunc(words(name), func(word string) bool { return !timeWords[word] && !timeQualifiers[word] })
}

// NamesValue reports whether a column's name says nothing of what it measures.
func NamesValue(name string) bool { return valueNames.is(name) }

// Match reports whether a name fits one of the patterns, in which * stands for any text.
// Case does not matter.
func Match(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		rest := strings.ToLower(name)
		parts := strings.Split(strings.ToLower(pattern), "*")
		if len(parts) == 1 || !strings.HasPrefix(rest, parts[0]) {
			return rest == parts[0]
		}
		for _, part := range parts[:len(parts)-1] {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				return false
			}
		}
		return strings.HasSuffix(rest, parts[len(parts)-1])
	})
}

// NamesAside reports whether a column's name says that it only describes the reading beside it.
func NamesAside(name string) bool { return asideNames.is(name) }
