"""Commands: generated trees and scripts, beside a plain shell."""
