"""Unit conversions."""


def miles_to_km(value):
    return value * 1.609


def feet_to_metres(value):
    return value * 0.3048


def inches_to_cm(value):
    return value * 2.54


def yards_to_metres(value):
    return value * 0.9144


def pounds_to_kg(value):
    return value * 0.4536


def ounces_to_grams(value):
    return value * 28.35


def gallons_to_litres(value):
    return value * 3.785


def hours_to_minutes(value):
    return value * 60


def days_to_hours(value):
    return value * 24


def weeks_to_days(value):
    return value * 7


def acres_to_hectares(value):
    return value * 0.4047


def knots_to_kmh(value):
    return value * 1.852


def bars_to_pascals(value):
    return value * 100000


def calories_to_joules(value):
    return value * 4.184


def stones_to_kg(value):
    return value * 6.35


def cups_to_ml(value):
    return value * 236.6
