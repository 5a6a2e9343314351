package simulate

// The plant is a cooling-water loop: a duty pump, a booster, a filter, a heat
// exchanger that serves a batch process, and a make-up tank.

// gauge is one of the plant's channels.
type gauge struct {
	name, unit string
	level      float64 // its reading while no source is on
	noiseSD    float64
	decimals   int // as the logger rounds it
}

const (
	flow = iota
	dischargePressure
	suctionPressure
	filterDrop
	pumpCurrent
	boosterCurrent
	pumpVibration
	bearingTemperature
	soundLevel
	supplyTemperature
	returnTemperature
	fanSpeed
	tankLevel
	makeUpFlow
	conductivity
	turbidity
	gaugeCount
)

var gauges = [gaugeCount]gauge{
	flow:               {"loop_flow", "m³/h", 120, 0.9, 1},
	dischargePressure:  {"discharge_pressure", "bar", 4.2, 0.03, 3},
	suctionPressure:    {"suction_pressure", "bar", 1.1, 0.012, 3},
	filterDrop:         {"filter_drop", "mbar", 180, 3, 1},
	pumpCurrent:        {"pump_current", "A", 41, 0.25, 2},
	boosterCurrent:     {"booster_current", "A", 6, 0.4, 2},
	pumpVibration:      {"pump_vibration", "mm/s", 2.1, 0.08, 2},
	bearingTemperature: {"bearing_temperature", "°C", 54, 0.35, 2},
	soundLevel:         {"sound_level", "dB", 71, 0.4, 1},
	supplyTemperature:  {"supply_temperature", "°C", 19, 0.12, 2},
	returnTemperature:  {"return_temperature", "°C", 24, 0.25, 2},
	fanSpeed:           {"fan_speed", "rpm", 620, 9, 0},
	tankLevel:          {"tank_level", "%", 68, 0.4, 2},
	makeUpFlow:         {"make_up_flow", "L/min", 12, 0.7, 2},
	conductivity:       {"conductivity", "µS/cm", 840, 4, 1},
	turbidity:          {"turbidity", "NTU", 1.8, 0.07, 2},
}

// duty is one of the plant's sources.
type duty struct {
	name      string
	run, rest int // the mean lengths of its spells on and off, in rows
	loading   [gaugeCount]float64
}

// FaultName is the name of the plant's fault, the last of its sources.
const FaultName = "worn pump bearing"

var duties = [...]duty{
	{"booster running", 30, 130, [gaugeCount]float64{
		flow: 16, dischargePressure: 0.55, suctionPressure: -0.12, filterDrop: 28, pumpCurrent: -1.4, boosterCurrent: 9, soundLevel: 2.5,
	}},
	{"batch heat load", 34, 150, [gaugeCount]float64{
		returnTemperature: 5, supplyTemperature: 1.4, fanSpeed: 150, bearingTemperature: 1.1, conductivity: 14, soundLevel: 1,
	}},
	{"filter backwash", 14, 90, [gaugeCount]float64{
		filterDrop: -50, turbidity: 1.2, flow: -7, dischargePressure: -0.25, tankLevel: -2.5, pumpCurrent: 1.2,
	}},
	{"tank top-up", 20, 110, [gaugeCount]float64{
		makeUpFlow: 14, tankLevel: 5, conductivity: -48, supplyTemperature: -0.7, suctionPressure: 0.07,
	}},
	{name: FaultName, loading: [gaugeCount]float64{
		pumpVibration: 1.3, bearingTemperature: 4.5, soundLevel: 3.5, pumpCurrent: 1.6, flow: -1.5,
	}},
}

const faultIndex = len(duties) - 1
