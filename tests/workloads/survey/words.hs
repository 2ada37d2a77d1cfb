-- Fills a map with strings and sorts them, with the collector's work that this brings.
import Control.Exception (evaluate)
import Control.Monad (when)
import Data.List (sort)
import qualified Data.Map as Map
import System.CPUTime (getCPUTime)

work :: Int -> Int
work seed = Map.size (Map.fromList (zip ws (map length ws))) + length (sort ws)
  where ws = [show (n * 7919 `mod` 5003) | n <- [seed .. seed + 5000]]

main :: IO ()
main = go 0
  where
    go seed = do
      _ <- evaluate (work seed)
      picoseconds <- getCPUTime
      when (picoseconds < 1500000000000) (go (seed + 1))
